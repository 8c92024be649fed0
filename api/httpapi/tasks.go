package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/params"
)

type tasksInput struct {
	params.TaskSelection
	Current     bool   `query:"current" doc:"Keep live tasks, and up to 20 a session that finished since the user's last turn began."`
	SilentSince string `query:"silent_since" doc:"Keep running agents and workflows that have sent nothing since a time, or a duration ago."`
	Sort        string `query:"sort" enum:"time,tokens,spent" default:"time" doc:"The greatest comes first. tokens is usage.tokens, and spent the sum of the figures in spent."`
	OmitAgents  bool   `query:"omit_agents" doc:"Leave out workflows' agents, and count them in agents_omitted and failed_agents_omitted."`
	params.Paging
}

func (s *server) addTaskRoutes(router huma.API) {
	addJSONRoute(s, router, huma.Operation{
		OperationID: "listTasks",
		Path:        "/v1/tasks",
		Summary:     "List tasks",
		Description: "Pages neither shift nor repeat when tasks are added. A watch from the cursor delivers every later change.",
	}, s.listTasks)
	addJSONRoute(s, router, huma.Operation{
		OperationID: "getTask",
		Path:        "/v1/tasks/{id}",
		Summary:     "Get a task",
	}, s.getTask)
	addJSONRoute(s, router, huma.Operation{
		OperationID:   "stopTask",
		Method:        http.MethodPost,
		Path:          "/v1/tasks/{id}/stop",
		Summary:       "Ask a task's owner to stop it",
		Description:   "The reply is the view from before: the status changes only when the agent reports it. A 422 says why the task cannot be stopped.",
		DefaultStatus: http.StatusAccepted,
	}, s.stopTask)
}

func (s *server) listTasks(ctx context.Context, in *tasksInput) (*api.TaskList, error) {
	filter, filterErr := in.Filter()
	silentSince, silentErr := in.ParseTime("silent_since", in.SilentSince)
	if err := cmp.Or(filterErr, silentErr); err != nil {
		return nil, err
	}
	filter.Current = in.Current
	filter.SilentSince = silentSince

	list, err := s.client.List(ctx, filter, api.ListOptions{Sort: api.Sort(in.Sort), Limit: in.Limit, Page: in.Page})
	if err != nil {
		return nil, err
	}
	if in.OmitAgents {
		for i := range list.Tasks {
			list.Tasks[i].Workflow.OmitAgents()
		}
	}
	return list, nil
}

func (s *server) getTask(ctx context.Context, in *params.PathID) (tasklog.Task, error) {
	return s.client.Get(ctx, in.ID)
}

func (s *server) stopTask(ctx context.Context, in *params.PathID) (tasklog.Task, error) {
	if s.StopContext != nil {
		var release func()
		ctx, release = s.StopContext(ctx)
		defer release()
	}
	return s.client.Stop(ctx, in.ID)
}
