package projector

import (
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// The clock counts only its own intervals, so a jump in the time of day, as after a sleep, cannot lose a run.
func TestSilenceIsCountedInIntervals(t *testing.T) {
	const lostAfter = 30 * time.Second
	run := eventlog.Run{Session: "s", ID: "0123456789abcdef"}
	c := newClock(&projector{Config: Config{LostAfter: lostAfter}}, views.Store{})
	reach := func(ordinal uint64) {
		c.setPending(run.Session, []fold.Pending{{Run: run.ID, Ordinal: ordinal, Heartbeat: true}})
	}
	activities := []func(){
		func() { reach(1) },
		func() { c.handleHeartbeat(t.Context(), run.HeartbeatSubject()) },
		func() { reach(2) },
	}
	for _, activity := range activities {
		activity()
		for range lostAfter / clockInterval {
			events, _ := c.advance()
			if events != nil {
				t.Fatalf("got %v too early", events)
			}
		}
	}
	reach(2) // The same ordinal is no activity: it is another run of the session that has changed.
	events, _ := c.advance()
	want := clockEvent{run: run, kind: tasklog.EventRunLost, ordinal: 2}
	want.lost.HeardAt = c.timers[run.Session][run.ID].heardAt
	if len(events) != 1 || events[0] != want || want.lost.HeardAt.IsZero() {
		t.Errorf("got %v", events)
	}
}
