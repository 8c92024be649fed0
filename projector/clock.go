package projector

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

const (
	// grace is how long a finished task waits for its notification before it counts as settled.
	grace = 2 * time.Second
	beat  = 250 * time.Millisecond
)

// clock is the only place where time affects views, and it does so by logging events.
//
// It measures waits by counting its own beats, never by the time of day. So a machine that slept, a
// process that was paused and a connection that was down add nothing to a recorder's silence.
type clock struct {
	*projector
	store views.Store
	// wake is signalled when there may be something to wait for again.
	wake chan struct{}

	mu   sync.Mutex
	runs map[string]map[string]*waiting // by session, then by run
}

type waiting struct {
	fold.Pending
	silence time.Duration
	// waited says, by ordinal, how long each unsettled ending has waited.
	waited map[uint64]time.Duration
}

// verdict is an event to log.
type verdict struct {
	run     eventlog.Run
	kind    tasklog.EventType
	ordinal uint64
}

func newClock(p *projector, store views.Store) *clock {
	return &clock{projector: p, store: store, wake: make(chan struct{}, 1), runs: map[string]map[string]*waiting{}}
}

// watch replaces what a session waits on.
func (c *clock) watch(session string, pending []fold.Pending) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.runs[session]
	delete(c.runs, session)
	if pending == nil {
		return
	}
	c.runs[session] = map[string]*waiting{}
	for _, p := range pending {
		w, old := &waiting{Pending: p, waited: map[uint64]time.Duration{}}, before[p.Run]
		if old == nil {
			old = &waiting{}
		}
		if old.Ordinal == p.Ordinal {
			w.silence = old.silence
		}
		for _, ordinal := range p.Unsettled {
			w.waited[ordinal] = old.waited[ordinal]
		}
		c.runs[session][p.Run] = w
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// run keeps time until ctx ends. The folder fails when the connection breaks, which ends ctx, so
// every silence starts from nothing after an outage.
func (c *clock) run(ctx context.Context) {
	sub, err := c.js.Conn().Subscribe(eventlog.Heartbeats, func(msg *nats.Msg) { c.hear(ctx, msg.Subject) })
	if err != nil {
		return // the connection is closed
	}
	defer sub.Unsubscribe() //nolint:errcheck // as above
	for sleep(ctx, beat) == nil {
		verdicts, idle := c.advance()
		for _, v := range verdicts {
			c.judge(ctx, v)
		}
		if idle {
			select {
			case <-c.wake:
			case <-ctx.Done():
			}
		}
	}
}

// advance adds a beat to every wait. A wait that is over starts again, so that a verdict which
// could not be logged is given once more.
func (c *clock) advance() (verdicts []verdict, idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for session, runs := range c.runs {
		for id, w := range runs {
			run, due := eventlog.Run{Session: session, ID: id}, uint64(0)
			for ordinal := range w.waited {
				if w.waited[ordinal] += beat; w.waited[ordinal] > grace {
					due, w.waited[ordinal] = max(due, ordinal), 0
				}
			}
			if due > 0 {
				verdicts = append(verdicts, verdict{run, tasklog.EventTick, due})
			}
			if w.silence += beat; w.Heartbeat && w.silence > c.LostAfter {
				verdicts, w.silence = append(verdicts, verdict{run, tasklog.EventRunLost, w.Ordinal}), 0
			}
		}
	}
	return verdicts, len(c.runs) == 0
}

// hear takes a heartbeat. If its run was lost, it is found again.
func (c *clock) hear(ctx context.Context, subject string) {
	run, ok := eventlog.HeartbeatOf(subject)
	if !ok {
		return
	}
	c.mu.Lock()
	w := c.runs[run.Session][run.ID]
	if w != nil {
		w.silence = 0
	}
	c.mu.Unlock()
	if w != nil {
		return
	}
	var record stored.Run
	value, _, err := c.store.Get(ctx, run.Session, stored.KindRun+"."+run.ID)
	if err == nil && codec.Unmarshal(value, &record) == nil && record.View.Status == tasklog.RunLost {
		c.judge(ctx, verdict{run, tasklog.EventRunFound, record.View.Events})
	}
}

func (c *clock) judge(ctx context.Context, v verdict) {
	if _, err := c.log.AppendServiceEvent(ctx, v.run, v.kind, v.ordinal, []byte("{}")); err != nil && ctx.Err() == nil {
		c.Logger.Warn("an event of the service was not logged", "cause", err)
	}
}
