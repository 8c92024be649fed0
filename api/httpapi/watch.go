package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/params"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

const eventStream = "text/event-stream"

type watchInput struct {
	params.Selection
	Cursor      string `query:"cursor" doc:"Of a list or a change. Without one, the stream starts with a reset and a snapshot."`
	LastEventID string `header:"Last-Event-ID" doc:"Used in place of cursor, so that a client that reconnects goes on where it was."`
}

func (s *server) addWatch(described huma.API) {
	change := described.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[tasklog.Change](), true, "")
	huma.Register(described, huma.Operation{
		OperationID: "watchTasks", Method: http.MethodGet, Path: "/v1/watch", Summary: "Follow changes to tasks",
		Responses: map[string]*huma.Response{"200": {
			Description: "Server-sent events. The data of each is a change, its name is the change's type (task, removed, reset or synced), and its id is the change's cursor.",
			Content:     map[string]*huma.MediaType{eventStream: {Schema: change}},
		}},
	}, func(ctx context.Context, in *watchInput) (*huma.StreamResponse, error) {
		filter, err := in.Filter()
		if err != nil {
			return nil, problemOf(err)
		}
		return &huma.StreamResponse{Body: func(exchange huma.Context) {
			_, w := humago.Unwrap(exchange)
			s.watch(ctx, w, filter, tasklog.Cursor(cmp.Or(in.LastEventID, in.Cursor)))
		}}, nil
	})
}

// watch streams changes. The log is asked for more only as the reader takes them, so a slow reader
// holds one page of changes and nothing else.
func (s *server) watch(ctx context.Context, w http.ResponseWriter, filter tasklog.Filter, from tasklog.Cursor) {
	defer s.streams.Add(-1)
	if s.streams.Add(1) > s.limits.streams {
		refuse(w, problem(http.StatusServiceUnavailable, "this server is at its limit of %d streams", s.limits.streams))
		return
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	changes := make(chan tasklog.Change, 16)
	go func() {
		for change, err := range s.client.Watch(ctx, filter, from) {
			if err != nil {
				cancel(err)
				return
			}
			select {
			case changes <- change:
			case <-ctx.Done():
				return
			}
		}
	}()

	// A watch always begins with a change, and until then a failure can still have a status.
	select {
	case <-ctx.Done():
		refuse(w, problemOf(context.Cause(ctx)))
	case <-time.After(s.limits.answer):
		refuse(w, problemOf(errLate))
	case first := <-changes:
		if errors.Is(s.stream(ctx, w, first, changes), os.ErrDeadlineExceeded) {
			s.cutOff.Add(1)
		}
	}
}

func (s *server) stream(ctx context.Context, w http.ResponseWriter, first tasklog.Change, changes <-chan tasklog.Change) error {
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // for a proxy in front
	control := http.NewResponseController(w)
	message := append([]byte("retry: 1000\n"), eventOf(first)...)
	for {
		// A host program's middleware may hide the connection, and then its own time-outs apply.
		if err := control.SetWriteDeadline(time.Now().Add(s.limits.write)); err != nil && !errors.Is(err, http.ErrNotSupported) {
			return err
		}
		_, err := w.Write(message)
		if err == nil && len(changes) == 0 {
			err = control.Flush()
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case change := <-changes:
			message = eventOf(change)
		case <-time.After(s.limits.keepAlive):
			if !s.js.Conn().IsConnected() {
				return nil // a keep-alive would say that nothing has changed, which nobody here knows
			}
			message = []byte(": keep-alive\n\n")
		}
	}
}

// eventOf frames a change. JSON has no line ends, so an agent's text cannot start a field.
func eventOf(change tasklog.Change) []byte {
	return fmt.Appendf(nil, "id: %s\nevent: %s\ndata: %s\n\n", change.Cursor, change.Type, codec.MustMarshal(change))
}
