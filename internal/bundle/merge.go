package bundle

import (
	"cmp"
	"context"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/record"
)

// merge deals with the runs of which the log has more, or a recording of its own. Their frames are
// offered as a recorder would offer the same input, so any that are new join the log's chain.
func (m *importer) merge(ctx context.Context) error {
	pending := map[*incoming]*record.Step{}
	for _, run := range m.runs {
		if !run.continues && !run.position.Erased {
			pending[run] = &record.Step{Of: run.Recording}
		}
	}
	if len(pending) == 0 {
		return nil
	}
	sink := record.NewImporter(ctx, m.log.JS)
	closings := map[*incoming][]tasklog.Event{}
	err := m.each(func(run *incoming, e *tasklog.Event) (err error) {
		step := pending[run]
		if step == nil || e.Type.FromService() {
			return nil
		}
		closings[run] = nil // only a run's last event closes it
		switch e.Type {
		case tasklog.EventRunClosed:
			closings[run] = []tasklog.Event{*e}
		case tasklog.EventFrame, tasklog.EventRefused:
			if input := (eventlog.Input{Position: e.InputPosition, Digest: e.InputDigest}); input != step.Input {
				err = putUnlessEmpty(sink, step)
				*step = record.Step{Of: run.Recording, Input: input}
			}
			step.Events = append(step.Events, *e)
		}
		return err
	})
	for _, head := range m.heads {
		if run := m.runs[head.Run]; err == nil && pending[run] != nil {
			last := record.Step{Of: run.Recording, Input: pending[run].Input, Events: closings[run], Last: true}
			err = cmp.Or(putUnlessEmpty(sink, pending[run]), sink.Put(last))
		}
	}
	return cmp.Or(sink.Close(), err)
}

func putUnlessEmpty(sink record.Sink, step *record.Step) error {
	if step.Events == nil {
		return nil
	}
	return sink.Put(*step)
}
