package process_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/process"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"

	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

func TestControlRequestsReachTheOwnerOrSayWhyNot(t *testing.T) {
	l, ctx := logtest.New(t), t.Context()
	handled := make(chan string, 10)
	listener := process.NewControlListener(ctx, func(_ context.Context, request protocol.OwnerRequest) error {
		handled <- string(request.Action) + " " + request.Task.TaskID
		return nil
	})
	listener.Connect(l.JS)
	sink := spool.NewSink(ctx, spool.SinkConfig{Connect: func(context.Context) (jetstream.JetStream, error) { return l.JS, nil }})
	frames := agenttest.Frames("s", "started b1 is_backgrounded=true\nstarted b2\nstarted b3\nnotification b3 status=completed")
	options := decode.Options{Opened: stored.Opened{CanStop: true}}
	if _, err := decode.All(listener.Sink(sink), strings.NewReader(frames), options, func() *stored.Closed { return nil }); err != nil {
		t.Fatal(err)
	}
	if err := sink.Close(time.Minute); err != nil {
		t.Fatal(err)
	}
	// A second recording is the last to mention b1, and the only one to mention b4.
	l.ImportWith((&agenttest.Agent{Session: "s", Process: "copy"}).Frames("progress b1\nstarted b4"), ingest.Options{KeepOpen: true})

	for _, c := range []struct {
		action      protocol.Action
		task, error string
		kind        error
	}{
		{protocol.ActionStop, "b1", "", nil},
		{protocol.ActionBackground, "b2", "", nil},
		{protocol.ActionBackground, "b1", "already", api.ErrRefused},
		{protocol.ActionStop, "b3", "has finished already", api.ErrRefused},
		{protocol.ActionStop, "b4", "takes no requests", api.ErrRefused},
		{protocol.ActionStop, "nosuch", "no task", api.ErrNotFound},
		{"start", "b1", "not an action", api.ErrInvalid},
		{protocol.ActionProbe, "b1", "not an action", api.ErrInvalid},
	} {
		_, err := protocol.Control.CallRetrying(ctx, l.JS.Conn(), protocol.ControlRequest{ID: c.task, Action: c.action})
		if !errors.Is(err, c.kind) || err != nil && !strings.Contains(err.Error(), c.error) {
			t.Errorf("%s %s: %v", c.action, c.task, err)
		}
	}
	listener.Close()
	close(handled)
	var got []string
	for request := range handled {
		got = append(got, request)
	}
	if !slices.Equal(got, []string{"stop b1", "background b2"}) {
		t.Errorf("the owner got %v", got)
	}
	for _, task := range l.Tasks() {
		if requested := !task.StopRequestedAt.IsZero(); requested != (task.TaskID == "b1") || requested && task.Finished {
			t.Errorf("afterwards, there is %+v", task)
		}
	}
}
