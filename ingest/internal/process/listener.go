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

// ControlListener receives the control requests for a recorder's runs. The runs and the connection may
// become known in either order. The listener subscribes for a run before the run's first step reaches the
// log, so a task that is visible can be stopped. It is safe for concurrent use.
type ControlListener struct {
	ctx    context.Context
	handle func(context.Context, protocol.OwnerRequest) error

	mu sync.Mutex
	// nc is nil until Connect is called.
	nc *nats.Conn
	// runs maps each known run to the function that ends its subscription, which is nil if there is none.
	runs map[eventlog.Run]func()
}

// NewControlListener returns a listener that passes each request to handle, as [protocol.ServeOwner] does.
func NewControlListener(ctx context.Context, handle func(context.Context, protocol.OwnerRequest) error) *ControlListener {
	return &ControlListener{ctx: ctx, handle: handle, runs: map[eventlog.Run]func(){}}
}

// Connect gives the listener the connection on which the runs will be logged. It must be called before
// any step is sent on that connection.
func (l *ControlListener) Connect(js jetstream.JetStream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nc = js.Conn()
	for run := range l.runs {
		l.runs[run] = l.subscribe(run)
	}
}

// addRun starts to listen for a run's requests, unless the run is already known.
func (l *ControlListener) addRun(run eventlog.Run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.runs[run]; !known {
		l.runs[run] = l.subscribe(run)
	}
}

// subscribe subscribes to a run's requests. It returns nil if there is no connection. The caller holds l.mu.
func (l *ControlListener) subscribe(run eventlog.Run) (unsubscribe func()) {
	if l.nc == nil {
		return nil
	}
	unsubscribe, _ = protocol.ServeOwner(l.ctx, l.nc, run, l.handle) // This fails only if the connection is closed.
	return unsubscribe
}

// Close ends every subscription. It returns once the requests in progress have been answered.
func (l *ControlListener) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, unsubscribe := range l.runs {
		if unsubscribe != nil {
			unsubscribe()
		}
	}
	clear(l.runs)
}

// Sink returns a sink that adds each step's run to the listener, and then passes the step to next.
func (l *ControlListener) Sink(next appender.Sink) appender.Sink {
	return listenerSink{listener: l, next: next}
}

type listenerSink struct {
	listener *ControlListener
	next     appender.Sink
}

func (s listenerSink) Put(step appender.Step) error {
	s.listener.addRun(step.Recording.Run)
	return s.next.Put(step)
}
