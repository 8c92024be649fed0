package protocol_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

const repeat = protocol.Method[int, string]("test.repeat")

func serve(t *testing.T, nc *nats.Conn, handler func(context.Context, int) (string, error)) {
	stop, err := protocol.Serve(t.Context(), nc, "test", repeat.Handle(handler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
}

func TestCallHedgedGetsPastASilentService(t *testing.T) {
	t.Parallel()
	nc := logtest.NewBare(t).JS.Conn()
	silent, err := nc.QueueSubscribeSync(string(repeat), micro.DefaultQueueGroup)
	if err != nil {
		t.Fatal(err)
	}
	// The service starts only once the silent one has swallowed the request.
	go func() {
		if _, err := silent.NextMsgWithContext(t.Context()); err == nil {
			serve(t, nc, func(_ context.Context, n int) (string, error) { return strings.Repeat("x", n), nil })
			_ = silent.Unsubscribe() // If this fails, the call only takes more attempts.
		}
	}()
	const size = 3 << 20 // A reply of this size comes in parts.
	if reply, err := repeat.CallHedged(t.Context(), nc, size); err != nil || len(reply) != size {
		t.Errorf("got %d bytes and %v", len(reply), err)
	}
}

func TestSlowServiceSaysThatItIsWorking(t *testing.T) {
	t.Parallel()
	nc := logtest.NewBare(t).JS.Conn()
	inboxes, err := nc.SubscribeSync("_INBOX.>")
	if err != nil {
		t.Fatal(err)
	}
	serve(t, nc, func(ctx context.Context, _ int) (string, error) {
		msg, err := inboxes.NextMsgWithContext(ctx)
		if err != nil {
			return "", err
		}
		return msg.Header.Get("Tasklog-Working"), nil
	})
	if reply, err := repeat.CallHedged(t.Context(), nc, 1); err != nil || reply != "1" {
		t.Errorf("got %q and %v", reply, err)
	}
}

func TestOnlyTransientErrorsBecomeUnavailable(t *testing.T) {
	t.Parallel()
	nc := logtest.NewBare(t).JS.Conn()
	failures := []error{errors.New("no such luck"), fmt.Errorf("ask the server: %w", context.DeadlineExceeded)}
	serve(t, nc, func(_ context.Context, i int) (string, error) { return "", failures[i] })
	for i, want := range []error{protocol.ErrFailed, protocol.ErrUnavailable} {
		if _, err := repeat.CallOnce(t.Context(), nc, i); !errors.Is(err, want) || err.Error() != failures[i].Error() {
			t.Errorf("%v came back as %#v", failures[i], err)
		}
	}
}

func TestFailures(t *testing.T) {
	t.Parallel()
	nc := logtest.NewBare(t).JS.Conn()
	if _, err := repeat.CallHedged(t.Context(), nc, 1); !errors.Is(err, protocol.ErrUnavailable) || !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("with no service, got %v", err)
	}
	serve(t, nc, func(context.Context, int) (string, error) { return "", protocol.ErrNotFound.Withf("no\r\nsuch") })
	if _, err := repeat.CallRetrying(t.Context(), nc, 1); !errors.Is(err, protocol.ErrNotFound) || err.Error() != "no\r\nsuch" {
		t.Errorf("got %v", err)
	}
}
