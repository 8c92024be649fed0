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

func (s *server) addRuns(described huma.API) {
	handle(s, described, huma.Operation{OperationID: "listRuns", Path: "/v1/runs", Summary: "List runs, the latest recorded first"},
		func(ctx context.Context, in *runsInput) (*api.RunList, error) {
			filter, err := in.RunFilter()
			if err != nil {
				return nil, err
			}
			filter.Status = params.Words[tasklog.RunStatus](in.Status)
			return s.client.Runs(ctx, filter, api.ListOptions{Limit: in.Limit, Page: in.Page})
		})
	handle(s, described, huma.Operation{OperationID: "getRun", Path: "/v1/runs/{id}", Summary: "Get a run"},
		func(ctx context.Context, in *params.Named) (tasklog.Run, error) { return s.client.Run(ctx, in.ID) })
	handle(s, described, huma.Operation{OperationID: "getSession", Path: "/v1/sessions/{id}", Summary: "Get a session, with its current list"},
		func(ctx context.Context, in *params.Named) (tasklog.Session, error) {
			return s.client.Session(ctx, in.ID)
		})
}
