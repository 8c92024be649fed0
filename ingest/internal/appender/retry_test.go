package appender_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

func TestRetryTimeout(t *testing.T) {
	const usual = 20 * time.Second
	for _, c := range []struct {
		err  error
		want time.Duration
	}{
		{nats.ErrTimeout, usual},
		{protocol.ErrUnavailable, usual},
		{stream.ErrNoRoom, time.Second},
		{stream.ErrConflict, appender.DefaultTimeout},
		{stream.ErrUnsupportedServer, 0},
		{errors.New("something unknown"), 0},
	} {
		if got := appender.RetryTimeout(fmt.Errorf("append: %w", c.err), usual); got != c.want {
			t.Errorf("%q is retried for %v, want %v", c.err, got, c.want)
		}
	}
}
