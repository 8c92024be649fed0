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

// runs is a [appender.Sink] that knows which runs are open, by the steps that it passes on, and takes
// the orders for them.
type runs struct {
	ctx      context.Context
	sink     appender.Sink
	obey     func(context.Context, protocol.OwnerRequest) error
	complain func(error)
	nc       *nats.Conn
	// open holds the runs by session.
	open map[string]*run
}

type run struct {
	eventlog.Run
	touched time.Time
	// last holds the latest numbered event of the run's session, and of each of its subagents.
	last   map[string]opencode.Head
	disown context.CancelFunc
}

func newRuns(ctx context.Context, sink appender.Sink, obey func(context.Context, protocol.OwnerRequest) error, complain func(error)) *runs {
	return &runs{ctx: ctx, sink: sink, obey: obey, complain: complain, open: map[string]*run{}}
}

func (r *runs) Put(step appender.Step) error {
	session := step.Recording.Session
	if r.open[session] == nil {
		r.open[session] = &run{Run: step.Recording.Run, last: map[string]opencode.Head{}, disown: func() {}}
		r.own(r.open[session])
	}
	r.touch(session)
	if step.Last {
		r.open[session].disown()
		delete(r.open, session)
	}
	return r.sink.Put(step)
}

func (r *runs) touch(session string) { r.open[session].touched = time.Now() }

func (r *runs) takeOrdersOn(nc *nats.Conn) {
	r.nc = nc
	for _, open := range r.open {
		r.own(open)
	}
}

func (r *runs) own(open *run) {
	if r.nc == nil {
		return
	}
	ctx, disown := context.WithCancel(r.ctx)
	open.disown = disown
	if _, err := protocol.ServeOwner(ctx, r.nc, open.Run, r.obey); err != nil {
		r.complain(fmt.Errorf("tasks cannot be stopped from here: %w", err))
	}
}

// quietFor returns the sessions whose runs have had no step for a while.
func (r *runs) quietFor(while time.Duration) (sessions []string) {
	for session, open := range r.open {
		if time.Since(open.touched) >= while {
			sessions = append(sessions, session)
		}
	}
	slices.Sort(sessions)
	return sessions
}

// count takes a numbered event. It returns how many are lacking before it, and the time of the one
// before those.
func (r *runs) count(root string, head opencode.Head) (lacking uint64, since time.Time) {
	open := r.open[root]
	if open == nil {
		return 0, since
	}
	last, counted := open.last[head.Counted]
	open.last[head.Counted] = head
	if !counted || head.Seq <= last.Seq {
		return 0, since
	}
	return uint64(head.Seq - last.Seq - 1), last.At
}
