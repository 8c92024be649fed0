package restore

import (
	"cmp"
	"context"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// merge deals with the runs of which the log has more, or a recording of its own, or one with gaps. Their
// frames are offered as a recorder would offer the same input, so any that are new join the log's chain.
func (m *importer) merge(ctx context.Context) error {
	offers := map[*incoming]*offer{}
	for _, run := range m.runs {
		if !run.position.Erased && (!run.continues || len(run.position.Missing) > 0) {
			run.Result = appender.Result{}
			offers[run] = &offer{step: appender.Step{Recording: run.Recording}}
		}
	}
	if len(offers) == 0 {
		return nil
	}
	sink := appender.NewImporter(ctx, m.log.JS)
	err := m.each(func(run *incoming, e *tasklog.Event) error {
		if o := offers[run]; o != nil && !e.Type.FromService() {
			return o.add(sink, e)
		}
		return nil
	})
	for _, head := range m.heads {
		if o := offers[m.runs[head.Run]]; err == nil && o != nil {
			err = o.end(sink)
		}
	}
	return cmp.Or(sink.Close(), err)
}

// offer turns one run's events back into steps.
type offer struct {
	// step is the one that is being gathered, and reached the furthest place in the input.
	step    appender.Step
	reached eventlog.Input
	// closing holds the close, while no frame or opening has followed it.
	closing []tasklog.Event
	// fills holds the fill events that wait to be confirmed.
	fills []tasklog.Event
}

func (o *offer) add(sink appender.Sink, e *tasklog.Event) error {
	switch e.Type {
	case tasklog.EventRunClosed:
		o.closing = []tasklog.Event{*e}
	case tasklog.EventFrame, tasklog.EventRefused:
		o.closing, o.reached = nil, stored.InputOf(e)
		return o.gather(sink, *e)
	case tasklog.EventFill:
		o.fills = append(o.fills, *e)
	case tasklog.EventFilled:
		return o.addFills(sink, e)
	default:
		o.closing = nil
	}
	return nil
}

// addFills offers the frames that filled a gap at the source. They fill the same gap here, if there is one.
func (o *offer) addFills(sink appender.Sink, filled *tasklog.Event) error {
	fills := o.fills
	o.fills = nil
	if stored.FillOutcomeOf(filled) != stored.FillConfirmed {
		return nil
	}
	for _, e := range fills {
		e.Type = tasklog.EventFrame
		if e.Dialect == "" {
			e.Type = tasklog.EventRefused
		}
		if e.InputPosition > o.reached.Position {
			o.reached = stored.InputOf(&e)
		}
		if err := o.gather(sink, e); err != nil {
			return err
		}
	}
	return nil
}

func (o *offer) gather(sink appender.Sink, e tasklog.Event) (err error) {
	if input := stored.InputOf(&e); input != o.step.Input {
		err = putUnlessEmpty(sink, &o.step)
		o.step = appender.Step{Recording: o.step.Recording, Input: input}
	}
	o.step.Events = append(o.step.Events, e)
	return err
}

func (o *offer) end(sink appender.Sink) error {
	return cmp.Or(putUnlessEmpty(sink, &o.step), sink.Put(appender.Step{Recording: o.step.Recording, Input: o.reached, Events: o.closing, Last: true}))
}

func putUnlessEmpty(sink appender.Sink, step *appender.Step) error {
	if step.Events == nil {
		return nil
	}
	return sink.Put(*step)
}
