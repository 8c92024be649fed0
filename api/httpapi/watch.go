package httpapi

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/params"
)

type watchInput struct {
	params.TaskSelection
	Cursor      string `query:"cursor" doc:"Of a list or a change. Without one, the stream starts with a reset and a snapshot."`
	LastEventID string `header:"Last-Event-ID" doc:"Used in place of cursor, so that a client that reconnects goes on where it was."`
}

func (s *server) addWatchRoute(router huma.API) {
	const allowRef = true // the schema is listed among the document's components, and referred to from here
	changeSchema := router.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[tasklog.Change](), allowRef, "")
	huma.Register(router, huma.Operation{
		OperationID: "watchTasks",
		Method:      http.MethodGet,
		Path:        "/v1/watch",
		Summary:     "Follow changes to tasks",
		Responses: map[string]*huma.Response{"200": {
			Description: "Server-sent events. The data of each is a change, its name is the change's type (task, removed, reset or synced), and its id is the change's cursor.",
			Content:     map[string]*huma.MediaType{eventStreamType: {Schema: changeSchema}},
		}},
	}, s.watchTasks)
}

func (s *server) watchTasks(ctx context.Context, in *watchInput) (*huma.StreamResponse, error) {
	filter, err := in.Filter()
	if err != nil {
		return nil, problemOf(err)
	}
	from := tasklog.Cursor(cmp.Or(in.LastEventID, in.Cursor))
	return &huma.StreamResponse{Body: func(humaCtx huma.Context) {
		_, w := humago.Unwrap(humaCtx)
		s.serveStream(ctx, w, s.changeEvents(filter, from))
	}}, nil
}

// changeEvents returns the changes of a watch as events.
func (s *server) changeEvents(filter tasklog.Filter, from tasklog.Cursor) eventSource {
	return func(ctx context.Context) iter.Seq2[[]byte, error] {
		return func(yield func([]byte, error) bool) {
			for change, err := range s.client.Watch(ctx, filter, from) {
				if !yield(formatEvent(string(change.Cursor), string(change.Type), change), err) {
					return
				}
			}
		}
	}
}
