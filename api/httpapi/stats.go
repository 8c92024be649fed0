package httpapi

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/params"
)

type statsInput struct {
	params.TaskSelection
	By       string `query:"by" default:"kind" doc:"One of kind, day, label, workflow, model, source, title, folder. Days are those of tz."`
	LabelKey string `query:"label_key" doc:"With by=label, keep only the values of this key."`
	Sort     string `query:"sort" enum:"tokens,spent" doc:"Put the groups with most of these first. Otherwise days come newest first, and other groups largest first."`
	Limit    int    `query:"limit" default:"50" minimum:"1" maximum:"1000" doc:"The most groups to give. more_groups counts the rest."`
}

func (s *server) addStatsRoute(router huma.API) {
	addJSONRoute(s, router, huma.Operation{
		OperationID: "getStats",
		Path:        "/v1/stats",
		Summary:     "Total up tasks by group",
		Description: "It counts the tasks that /v1/tasks would list, except for copies.",
	}, s.getStats)
}

func (s *server) getStats(ctx context.Context, in *statsInput) (*tasklog.Stats, error) {
	filter, err := in.Filter()
	if err != nil {
		return nil, err
	}
	location, err := in.Location()
	if err != nil {
		return nil, err
	}
	return s.client.Stats(ctx, filter, api.StatsOptions{
		By:       tasklog.Grouping(in.By),
		LabelKey: in.LabelKey,
		Location: location,
		Sort:     api.Sort(in.Sort),
		Limit:    in.Limit,
	})
}
