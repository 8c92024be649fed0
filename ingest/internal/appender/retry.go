package appender

import (
	"errors"
	"time"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// DefaultTimeout is how long an import keeps retrying while the log takes nothing.
const DefaultTimeout = time.Minute

// RetryTimeout returns for how long after its last progress a writer should retry an error, given the
// writer's usual timeout. It is 0 for an error that retrying cannot cure.
func RetryTimeout(err error, usual time.Duration) time.Duration {
	switch {
	case !protocol.IsTransient(err):
		return 0
	case errors.Is(err, stream.ErrNoRoom):
		// A full store rarely empties by itself. This is enough for a daemon that has room again to
		// restart its server.
		return usual / 20
	case errors.Is(err, stream.ErrConflict):
		// Another recorder is writing to the run, so the log is available, and even a writer with a
		// short timeout should wait for its turn.
		return DefaultTimeout
	default:
		return usual
	}
}
