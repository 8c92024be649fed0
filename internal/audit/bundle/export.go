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

// Export writes the events of some runs, in the order of the log, and then their heads. With
// manifestOnly it writes only the heads. It checks each chain on the way, and fails with a [*Flaw]
// rather than vouch for a broken one.
func Export(ctx context.Context, log eventlog.Log, runs []tasklog.Run, manifestOnly bool, file io.Writer) (*Summary, error) {
	wanted := make(map[eventlog.Run]bool, len(runs))
	for i := range runs {
		wanted[eventlog.Run{Session: runs[i].Session, ID: runs[i].ID}] = true
	}
	format, err := formatFor(ctx, log, wanted, manifestOnly)
	if err != nil {
		return nil, err
	}
	s := &Summary{Header: Header{Format: format, CreatedAt: time.Now().UTC().Truncate(time.Second), ManifestOnly: manifestOnly}}
	w := newWriter(file)
	_ = w.line(line{Header: s.Header})
	var c chains
	for e, err := range log.Events(ctx, eventlog.Range{Filter: narrowest(runs)}) {
		if err != nil {
			return nil, err
		}
		if !wanted[eventlog.RunOf(e)] {
			continue
		}
		if e.Type == tasklog.EventErased {
			return nil, fmt.Errorf("run %s is being pruned", e.Run)
		}
		if err := c.add(e); err != nil && !isBreak(err) {
			return nil, &Flaw{Seq: e.Seq, Run: e.Run, What: err.Error()}
		}
		// The fold ignores what the service says of a run that has not begun.
		if !manifestOnly && c.head(eventlog.RunOf(e)).Events > 0 {
			s.Events++
			if err := w.event(e); err != nil {
				return nil, err
			}
		}
	}
	if b := c.firstBreak(); b != nil {
		return nil, b.flaw()
	}
	for i := range runs {
		if head := c.head(eventlog.Run{Session: runs[i].Session, ID: runs[i].ID}); head.Events < runs[i].Events {
			return nil, &Flaw{Run: head.ID, What: fmt.Sprintf("its view was folded from %d events, and the log now has %d", runs[i].Events, head.Events)}
		}
	}
	s.Heads = c.heads
	return s, w.finish(s)
}

// formatFor returns the earliest format that can hold some runs.
func formatFor(ctx context.Context, log eventlog.Log, runs map[eventlog.Run]bool, manifestOnly bool) (int, error) {
	for _, kind := range []tasklog.EventType{tasklog.EventDamaged, tasklog.EventRepaired} {
		for e, err := range log.Events(ctx, eventlog.Range{Filter: eventlog.ServiceFilter(kind)}) {
			if err != nil {
				return 0, err
			}
			if runs[eventlog.RunOf(e)] && !manifestOnly {
				return lossFormat, nil
			}
		}
	}
	return plainFormat, nil
}

// narrowest returns a filter that passes all of the runs.
func narrowest(runs []tasklog.Run) string {
	if len(runs) == 1 {
		return eventlog.Run{Session: runs[0].Session, ID: runs[0].ID}.AllFilter()
	}
	if len(runs) == 0 || slices.ContainsFunc(runs, func(r tasklog.Run) bool { return r.Session != runs[0].Session }) {
		return ""
	}
	return eventlog.SessionFilter(runs[0].Session)
}
