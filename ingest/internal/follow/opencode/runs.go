package opencode

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// runTracker is an [appender.Sink] that learns from the steps that it passes on which runs are open. It
// subscribes to the control requests of each run for as long as that is open. It is not safe for concurrent use.
type runTracker struct {
	ctx           context.Context
	next          appender.Sink
	handleControl func(context.Context, protocol.OwnerRequest) error
	warn          func(error)
	// nc is nil until setControlConn is called.
	nc *nats.Conn
	// open is keyed by the id of the run's root session.
	open map[string]*openRun
}

type openRun struct {
	eventlog.Run
	lastActive time.Time
	// lastNumbered holds the latest numbered event of the root session and of each subagent, by session id.
	lastNumbered map[string]opencode.Head
	// unsubscribe ends the subscription to control requests, if there is one. It is never nil.
	unsubscribe context.CancelFunc
}

func newRunTracker(ctx context.Context, next appender.Sink, handleControl func(context.Context, protocol.OwnerRequest) error, warn func(error)) *runTracker {
	return &runTracker{ctx: ctx, next: next, handleControl: handleControl, warn: warn, open: map[string]*openRun{}}
}

func (t *runTracker) Put(step appender.Step) error {
	root := step.Recording.Session
	run := t.open[root]
	if run == nil {
		run = &openRun{Run: step.Recording.Run, lastNumbered: map[string]opencode.Head{}, unsubscribe: func() {}}
		t.open[root] = run
		t.subscribe(run)
	}
	t.touch(root)
	if step.Last {
		run.unsubscribe()
		delete(t.open, root)
	}
	return t.next.Put(step)
}

// touch restarts the idle time of a run, which must be open.
func (t *runTracker) touch(root string) { t.open[root].lastActive = time.Now() }

// setControlConn sets the connection on which to receive control requests, for the runs already open too.
func (t *runTracker) setControlConn(nc *nats.Conn) {
	t.nc = nc
	for _, run := range t.open {
		t.subscribe(run)
	}
}

// subscribe subscribes to a run's control requests, if there is a connection.
func (t *runTracker) subscribe(run *openRun) {
	if t.nc == nil {
		return
	}
	ctx, cancel := context.WithCancel(t.ctx)
	run.unsubscribe = cancel
	if _, err := protocol.ServeOwner(ctx, t.nc, run.Run, t.handleControl); err != nil {
		t.warn(fmt.Errorf("cannot listen for requests to stop tasks: %w", err))
	}
}

// idleFor returns, in order, the root sessions whose runs have been idle for at least a given time.
func (t *runTracker) idleFor(idle time.Duration) (roots []string) {
	for root, run := range t.open {
		if time.Since(run.lastActive) >= idle {
			roots = append(roots, root)
		}
	}
	slices.Sort(roots)
	return roots
}

// advanceSequence notes a numbered event. It returns how many numbers were skipped before it and, if any were,
// the time of the last event before them. Numbers are tracked only while the root session has an open run.
func (t *runTracker) advanceSequence(root string, head opencode.Head) (skipped uint64, since time.Time) {
	run := t.open[root]
	if run == nil {
		return 0, time.Time{}
	}
	previous, hasPrevious := run.lastNumbered[head.SeqSession]
	run.lastNumbered[head.SeqSession] = head
	if !hasPrevious || head.Seq <= previous.Seq {
		return 0, time.Time{}
	}
	return uint64(head.Seq - previous.Seq - 1), previous.At
}
