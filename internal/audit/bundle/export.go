package bundle

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Export writes the events of some runs, in the order of the log, and then their heads. With manifestOnly
// it writes only the heads. It checks each chain on the way, and fails with a [*Flaw] if one does not hold.
// After an error, what was written to file is incomplete and does not verify.
func Export(ctx context.Context, log eventlog.Log, runs []tasklog.Run, manifestOnly bool, file io.Writer) (*Summary, error) {
	wanted := make(map[eventlog.Run]bool, len(runs))
	for i := range runs {
		wanted[keyOf(&runs[i])] = true
	}
	summary := &Summary{Header: Header{Format: plainFormat, ManifestOnly: manifestOnly}}
	hasLosses, err := hasLossEvents(ctx, log, wanted)
	if err != nil {
		return nil, err
	}
	if hasLosses && !manifestOnly {
		summary.Format = lossFormat
	}
	summary.CreatedAt = time.Now().UTC().Truncate(time.Second)

	out := newWriter(file)
	_ = out.writeLine(line{Header: summary.Header})
	var chains chainChecker
	for event, err := range log.Events(ctx, eventlog.Range{Filter: narrowestFilter(runs)}) {
		if err != nil {
			return nil, err
		}
		run := eventlog.RunOf(event)
		if !wanted[run] {
			continue
		}
		if event.Type == tasklog.EventErased {
			return nil, fmt.Errorf("run %s is being pruned", event.Run)
		}
		if err := chains.add(event); err != nil && !isBreak(err) {
			return nil, &Flaw{Seq: event.Seq, Run: event.Run, What: err.Error()}
		}
		// The fold ignores the service's events about a run that has not begun, so they are left out.
		if manifestOnly || !chains.hasBegun(run) {
			continue
		}
		summary.Events++
		if err := out.writeEvent(event); err != nil {
			return nil, err
		}
	}
	if err := checkComplete(&chains, runs); err != nil {
		return nil, err
	}
	summary.Heads = chains.heads
	return summary, out.finish(summary)
}

// checkComplete returns a [*Flaw] if a chain has a break that no repair accounts for, or if it ends before
// the run's view does.
func checkComplete(chains *chainChecker, runs []tasklog.Run) error {
	if broken := chains.firstBreak(); broken != nil {
		return broken.flaw()
	}
	for i := range runs {
		head := chains.head(keyOf(&runs[i]))
		if head.Events < runs[i].Events {
			what := fmt.Sprintf("its view was folded from %d events, and the log now has %d", runs[i].Events, head.Events)
			return &Flaw{Run: head.ID, What: what}
		}
	}
	return nil
}

// hasLossEvents reports whether any of the runs has an event that only [lossFormat] allows.
func hasLossEvents(ctx context.Context, log eventlog.Log, runs map[eventlog.Run]bool) (bool, error) {
	for _, eventType := range []tasklog.EventType{tasklog.EventDamaged, tasklog.EventRepaired} {
		for event, err := range log.Events(ctx, eventlog.Range{Filter: eventlog.ServiceFilter(eventType)}) {
			if err != nil {
				return false, err
			}
			if runs[eventlog.RunOf(event)] {
				return true, nil
			}
		}
	}
	return false, nil
}

// narrowestFilter returns a subject filter that passes all of the runs, and as little else as one filter
// can. The empty filter passes the whole log.
func narrowestFilter(runs []tasklog.Run) string {
	switch len(runs) {
	case 0:
		return ""
	case 1:
		return keyOf(&runs[0]).AllFilter()
	}
	session := runs[0].Session
	if slices.ContainsFunc(runs, func(run tasklog.Run) bool { return run.Session != session }) {
		return ""
	}
	return eventlog.SessionFilter(session)
}

// keyOf returns what identifies a run in the log.
func keyOf(run *tasklog.Run) eventlog.Run { return eventlog.Run{Session: run.Session, ID: run.ID} }
