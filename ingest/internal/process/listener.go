package process

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/protocol"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// ControlListener takes the orders for the runs of a recorder that learns of its runs, and gets its connection,
// as it goes. It is listening before the log hears of a run. It is safe for concurrent use.
type ControlListener struct {
	ctx  context.Context
	obey func(context.Context, protocol.OwnerRequest) error

	mu sync.Mutex
	nc *nats.Conn
	// runs holds for each run how to stop listening, or nil before that has begun.
	runs map[eventlog.Run]func()
}

// NewControlListener returns a desk that gives its orders to obey, as [Own] does.
func NewControlListener(ctx context.Context, obey func(context.Context, protocol.OwnerRequest) error) *ControlListener {
	return &ControlListener{ctx: ctx, obey: obey, runs: map[eventlog.Run]func(){}}
}

// Connect gives the desk the connection on which the runs will be logged.
func (d *ControlListener) Connect(js jetstream.JetStream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nc = js.Conn()
	for run := range d.runs {
		d.listen(run)
	}
}

// listen notes a run, and takes its orders if there is a connection. The caller holds mu.
func (d *ControlListener) listen(run eventlog.Run) {
	d.runs[run] = nil
	if d.nc != nil {
		d.runs[run], _ = protocol.ServeOwner(d.ctx, d.nc, run, d.obey) // it fails only if the connection is closed
	}
}

// Sink returns a sink that passes steps on, and has the desk answer for their runs.
func (d *ControlListener) Sink(next appender.Sink) appender.Sink { return listenerSink{d, next} }

type listenerSink struct {
	*ControlListener
	next appender.Sink
}

func (s listenerSink) Put(step appender.Step) error {
	s.mu.Lock()
	if _, known := s.runs[step.Recording.Run]; !known {
		s.listen(step.Recording.Run)
	}
	s.mu.Unlock()
	return s.next.Put(step)
}

// Close returns once the orders in hand have been answered.
func (d *ControlListener) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, stop := range d.runs {
		if stop != nil {
			stop()
		}
	}
	clear(d.runs)
}
