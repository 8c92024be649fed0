package projector

import (
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// Only beats count, so no jump in the time of day, as after a sleep, can lose a run.
func TestSilenceIsCountedInBeats(t *testing.T) {
	const lostAfter = 30 * time.Second
	run := eventlog.Run{Session: "s", ID: "0123456789abcdef"}
	c := newClock(&projector{Config: Config{LostAfter: lostAfter}}, views.Store{})
	reach := func(ordinal uint64) {
		c.watch(run.Session, []fold.Pending{{Run: run.ID, Ordinal: ordinal, Heartbeat: true}})
	}
	for _, signOfLife := range []func(){func() { reach(1) }, func() { c.hear(t.Context(), run.HeartbeatSubject()) }, func() { reach(2) }} {
		signOfLife()
		for range lostAfter / beat {
			if verdicts, _ := c.advance(); verdicts != nil {
				t.Fatalf("got %v too early", verdicts)
			}
		}
	}
	reach(2) // another run of the session has moved
	if verdicts, _ := c.advance(); len(verdicts) != 1 || verdicts[0] != (verdict{run, tasklog.EventRunLost, 2}) {
		t.Errorf("got %v", verdicts)
	}
}
