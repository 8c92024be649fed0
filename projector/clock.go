package projector

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

const (
	// settleAfter is how long a finished task waits for its notification before it counts as settled.
	settleAfter = 2 * time.Second
	// clockInterval is how often the clock advances its timers, and by how much.
	clockInterval = 250 * time.Millisecond
)

// clock runs the timers that views wait for. It is the only way in which time affects views, and it does
// so by appending events to the log.
//
// The clock measures time by counting its own intervals, never by the time of day. So a machine that
// slept, a process that was paused and a connection that was down add nothing to a recorder's silence.
type clock struct {
	*projector
	store views.Store
	// wake is signalled when timers have been set, because a clock without any stops advancing.
	wake chan struct{}

	mu sync.Mutex
	// timers is indexed by session, and then by run. A session without timers has no entry.
	timers map[string]map[string]*runTimers
}

// runTimers holds the timers of one run.
type runTimers struct {
	fold.Pending
	// silence is the time since the run's last event or heartbeat.
	silence time.Duration
	// heardAt is the time of the run's last heartbeat, or zero. It is only reported, and decides nothing.
	heardAt time.Time
	// unsettledFor holds, by ordinal, how long each unsettled ending has waited.
	unsettledFor map[uint64]time.Duration
}

// clockEvent is an event that the clock appends to the log.
type clockEvent struct {
	run     eventlog.Run
	kind    tasklog.EventType
	ordinal uint64
	// lost is the data of a run_lost event. It is zero for the other kinds, whose data is empty.
	lost stored.Lost
}

func newClock(p *projector, store views.Store) *clock {
	return &clock{
		projector: p,
		store:     store,
		wake:      make(chan struct{}, 1),
		timers:    map[string]map[string]*runTimers{},
	}
}

// setPending replaces the timers of a session with those that its pending runs need.
func (c *clock) setPending(session string, pending []fold.Pending) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pending == nil {
		delete(c.timers, session)
		return
	}
	previous := c.timers[session]
	current := map[string]*runTimers{}
	for _, run := range pending {
		current[run.Run] = newRunTimers(run, previous[run.Run])
	}
	c.timers[session] = current
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// newRunTimers returns the timers for a pending run. Those that the run had before keep their time, except
// that a new event ends its silence. previous may be nil.
func newRunTimers(pending fold.Pending, previous *runTimers) *runTimers {
	if previous == nil {
		previous = &runTimers{}
	}
	timers := &runTimers{Pending: pending, heardAt: previous.heardAt, unsettledFor: map[uint64]time.Duration{}}
	if previous.Ordinal == pending.Ordinal {
		timers.silence = previous.silence
	}
	for _, ordinal := range pending.Unsettled {
		timers.unsettledFor[ordinal] = previous.unsettledFor[ordinal]
	}
	return timers
}

// run keeps time until ctx ends. When the connection breaks, the fold loop fails and ends ctx, so every
// timer starts from zero after an outage.
func (c *clock) run(ctx context.Context) {
	sub, err := c.js.Conn().Subscribe(eventlog.Heartbeats, func(msg *nats.Msg) { c.handleHeartbeat(ctx, msg.Subject) })
	if err != nil {
		return // The connection is closed.
	}
	defer sub.Unsubscribe() //nolint:errcheck // It fails only if the connection is closed.
	for backoff.Sleep(ctx, clockInterval) == nil {
		events, idle := c.advance()
		for _, event := range events {
			c.appendEvent(ctx, event)
		}
		if idle {
			select {
			case <-c.wake:
			case <-ctx.Done():
			}
		}
	}
}

// advance adds one interval to every timer, and returns the events for those that expire. idle is true if
// there are no timers. An expired timer starts again, so an event that could not be appended is retried.
func (c *clock) advance() (events []clockEvent, idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for session, runs := range c.timers {
		for id, timers := range runs {
			run := eventlog.Run{Session: session, ID: id}
			lastExpired := timers.advanceUnsettled()
			if lastExpired > 0 {
				events = append(events, clockEvent{run: run, kind: tasklog.EventTick, ordinal: lastExpired})
			}
			timers.silence += clockInterval
			missedHeartbeat := timers.Heartbeat && timers.silence > c.LostAfter
			missedFrame := timers.LostAfter > 0 && timers.silence > timers.LostAfter
			if missedHeartbeat || missedFrame {
				lost := stored.Lost{HeardAt: timers.heardAt}
				events = append(events, clockEvent{run: run, kind: tasklog.EventRunLost, ordinal: timers.Ordinal, lost: lost})
				timers.silence = 0
			}
		}
	}
	return events, len(c.timers) == 0
}

// advanceUnsettled adds one interval to the wait of each unsettled ending. It returns the highest ordinal
// whose wait has expired, or 0.
func (t *runTimers) advanceUnsettled() (lastExpired uint64) {
	for ordinal := range t.unsettledFor {
		t.unsettledFor[ordinal] += clockInterval
		if t.unsettledFor[ordinal] > settleAfter {
			lastExpired = max(lastExpired, ordinal)
			t.unsettledFor[ordinal] = 0
		}
	}
	return lastExpired
}

// handleHeartbeat ends the silence of a run. If the run has no timers because it was lost, it appends an
// event that says the run is found.
func (c *clock) handleHeartbeat(ctx context.Context, subject string) {
	run, ok := eventlog.HeartbeatOf(subject)
	if !ok {
		return
	}
	c.mu.Lock()
	timers := c.timers[run.Session][run.ID]
	if timers != nil {
		timers.silence = 0
		timers.heardAt = time.Now().UTC()
	}
	c.mu.Unlock()
	if timers != nil {
		return
	}

	// If the view cannot be read, the next heartbeat tries again.
	value, _, err := c.store.Get(ctx, run.Session, stored.KindRun+"."+run.ID)
	if err != nil {
		return
	}
	var record stored.Run
	if err := codec.Unmarshal(value, &record); err != nil {
		return
	}
	if record.View.Status == tasklog.RunLost {
		c.appendEvent(ctx, clockEvent{run: run, kind: tasklog.EventRunFound, ordinal: record.View.Events})
	}
}

// appendEvent makes one attempt to append an event, and logs a failure.
func (c *clock) appendEvent(ctx context.Context, event clockEvent) {
	_, err := c.log.AppendServiceEvent(ctx, event.run, event.kind, event.ordinal, codec.MustMarshal(event.lost))
	if err != nil && ctx.Err() == nil {
		c.Logger.Warn("projector could not append an event, and will try again", "cause", err)
	}
}
