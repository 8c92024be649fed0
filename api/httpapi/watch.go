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

const (
	eventStreamType = "text/event-stream"
	// retryField tells a browser to reconnect after a second. It precedes the first event.
	retryField = "retry: 1000\n"
	// keepAliveComment is a comment of the event stream, which clients do not see as an event.
	keepAliveComment = ": keep-alive\n\n"
	// changeBuffer is how many changes may wait for the reader of a stream.
	changeBuffer = 16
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
		s.serveWatch(ctx, w, filter, from)
	}}, nil
}

// serveWatch streams changes until the client or the watch ends. The query service is asked for more only as
// the client reads, so a slow client holds one page of changes and nothing else.
func (s *server) serveWatch(ctx context.Context, w http.ResponseWriter, filter tasklog.Filter, from tasklog.Cursor) {
	open := s.openStreams.Add(1)
	defer s.openStreams.Add(-1)
	if open > s.limits.maxStreams {
		writeProblem(w, newProblem(http.StatusServiceUnavailable, "this server is at its limit of %d streams", s.limits.maxStreams))
		return
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	changes := make(chan tasklog.Change, changeBuffer)
	go func() {
		if err := s.forwardChanges(ctx, filter, from, changes); err != nil {
			cancel(err)
		}
	}()

	// A watch always begins with a change. Nothing is written before that, so an early failure can still
	// be reported with an HTTP status.
	select {
	case <-ctx.Done():
		writeProblem(w, problemOf(context.Cause(ctx)))
	case <-time.After(s.limits.queryTimeout):
		writeProblem(w, problemOf(errQueryTimeout))
	case first := <-changes:
		err := s.writeStream(ctx, w, first, changes)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			s.cutOffStreams.Add(1)
		}
	}
}

// forwardChanges sends the changes of a watch to a channel, until the watch fails or ctx ends.
func (s *server) forwardChanges(ctx context.Context, filter tasklog.Filter, from tasklog.Cursor, changes chan<- tasklog.Change) error {
	for change, err := range s.client.Watch(ctx, filter, from) {
		if err != nil {
			return err
		}
		select {
		case changes <- change:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// writeStream writes first and then each further change as a server-sent event. It returns nil when ctx
// ends or NATS is unreachable, and an error when a write fails.
func (s *server) writeStream(ctx context.Context, w http.ResponseWriter, first tasklog.Change, changes <-chan tasklog.Change) error {
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("X-Accel-Buffering", "no") // asks a reverse proxy not to buffer the stream
	controller := http.NewResponseController(w)
	message := append([]byte(retryField), formatEvent(first)...)
	for {
		// A host program's middleware may hide the connection, and then the host's own time-outs apply.
		err := controller.SetWriteDeadline(time.Now().Add(s.limits.writeTimeout))
		if err != nil && !errors.Is(err, http.ErrNotSupported) {
			return err
		}
		if _, err := w.Write(message); err != nil {
			return err
		}
		// A burst of changes is flushed once, after its last.
		if len(changes) == 0 {
			if err := controller.Flush(); err != nil {
				return err
			}
		}

		select {
		case <-ctx.Done():
			return nil
		case change := <-changes:
			message = formatEvent(change)
		case <-time.After(s.limits.keepAlive):
			// A keep-alive tells the client that nothing has changed. Without NATS, this server cannot know that.
			if !s.js.Conn().IsConnected() {
				return nil
			}
			message = []byte(keepAliveComment)
		}
	}
}

// formatEvent returns a change as a server-sent event. Its JSON has no line breaks, so an agent's text cannot
// start a field of the event.
func formatEvent(change tasklog.Change) []byte {
	return fmt.Appendf(nil, "id: %s\nevent: %s\ndata: %s\n\n", change.Cursor, change.Type, codec.MustMarshal(change))
}
