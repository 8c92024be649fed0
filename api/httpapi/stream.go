package httpapi

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"time"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

const (
	eventStreamType = "text/event-stream"
	// retryField tells a browser to reconnect after a second. It precedes the first event.
	retryField = "retry: 1000\n"
	// keepAliveComment is a comment of the event stream, which clients do not see as an event.
	keepAliveComment = ": keep-alive\n\n"
	// eventBuffer is how many events may wait for the reader of a stream.
	eventBuffer = 16
)

// eventSource yields server-sent events, as formatEvent returns them, until ctx ends. An error is the last item.
type eventSource func(ctx context.Context) iter.Seq2[[]byte, error]

// serveStream writes events until the client goes or the source ends. The source is asked for more only as the
// client reads, so a slow client holds little. The source must yield at least one event or an error.
func (s *server) serveStream(ctx context.Context, w http.ResponseWriter, source eventSource) {
	open := s.openStreams.Add(1)
	defer s.openStreams.Add(-1)
	if open > s.limits.maxStreams {
		writeProblem(w, newProblem(http.StatusServiceUnavailable, "this server is at its limit of %d streams", s.limits.maxStreams))
		return
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	events := make(chan []byte, eventBuffer)
	go func() {
		if err := forwardEvents(ctx, source, events); err != nil {
			cancel(err)
		}
	}()

	// Nothing is written before the first event, so an early failure can still be reported with an HTTP status.
	select {
	case <-ctx.Done():
		writeProblem(w, problemOf(context.Cause(ctx)))
	case <-time.After(s.limits.queryTimeout):
		writeProblem(w, problemOf(errQueryTimeout))
	case first := <-events:
		err := s.writeStream(ctx, w, first, events)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			s.cutOffStreams.Add(1)
		}
	}
}

// forwardEvents sends a source's events to a channel, until the source fails or ctx ends. If the source ends by
// itself, it closes the channel.
func forwardEvents(ctx context.Context, source eventSource, events chan<- []byte) error {
	for event, err := range source(ctx) {
		if err != nil {
			return err
		}
		select {
		case events <- event:
		case <-ctx.Done():
			return nil
		}
	}
	if ctx.Err() == nil {
		close(events)
	}
	return nil
}

// writeStream writes first and then each further event. It returns nil when there are no more, ctx
// ends or NATS is unreachable, and an error when a write fails.
func (s *server) writeStream(ctx context.Context, w http.ResponseWriter, first []byte, events <-chan []byte) error {
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("X-Accel-Buffering", "no") // asks a reverse proxy not to buffer the stream
	controller := http.NewResponseController(w)
	message := append([]byte(retryField), first...)
	for {
		// A host program's middleware may hide the connection, and then the host's own time-outs apply.
		err := controller.SetWriteDeadline(time.Now().Add(s.limits.writeTimeout))
		if err != nil && !errors.Is(err, http.ErrNotSupported) {
			return err
		}
		if _, err := w.Write(message); err != nil {
			return err
		}
		// A burst of events is flushed once, after its last.
		if len(events) == 0 {
			if err := controller.Flush(); err != nil {
				return err
			}
		}

		select {
		case <-ctx.Done():
			return nil
		case event, isOpen := <-events:
			if !isOpen {
				return nil
			}
			message = event
		case <-time.After(s.limits.keepAlive):
			// A keep-alive tells the client that nothing has changed. Without NATS, this server cannot know that.
			if !s.js.Conn().IsConnected() {
				return nil
			}
			message = []byte(keepAliveComment)
		}
	}
}

// formatEvent returns a server-sent event. Its JSON has no line breaks, so an agent's text cannot start a field of
// the event.
func formatEvent[T any](id, name string, data T) []byte {
	return fmt.Appendf(nil, "id: %s\nevent: %s\ndata: %s\n\n", id, name, codec.MustMarshal(data))
}
