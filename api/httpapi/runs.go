package httpapi

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/params"
)

type runsInput struct {
	Status []string `query:"status,explode" doc:"Any of open, closed, lost."`
	params.Scope
	params.Paging
}

func (s *server) addRunRoutes(router huma.API) {
	addJSONRoute(s, router, huma.Operation{
		OperationID: "listRuns",
		Path:        "/v1/runs",
		Summary:     "List runs, the latest recorded first",
	}, s.listRuns)
	addJSONRoute(s, router, huma.Operation{
		OperationID: "getRun",
		Path:        "/v1/runs/{id}",
		Summary:     "Get a run",
	}, s.getRun)
	addJSONRoute(s, router, huma.Operation{
		OperationID: "getSession",
		Path:        "/v1/sessions/{id}",
		Summary:     "Get a session, with its current list",
	}, s.getSession)
}

func (s *server) listRuns(ctx context.Context, in *runsInput) (*api.RunList, error) {
	filter, err := in.RunFilter()
	if err != nil {
		return nil, err
	}
	filter.Status = params.SplitList[tasklog.RunStatus](in.Status)
	return s.client.Runs(ctx, filter, api.ListOptions{Limit: in.Limit, Page: in.Page})
}

func (s *server) getRun(ctx context.Context, in *params.PathID) (tasklog.Run, error) {
	return s.client.Run(ctx, in.ID)
}

func (s *server) getSession(ctx context.Context, in *params.PathID) (tasklog.Session, error) {
	return s.client.Session(ctx, in.ID)
}
