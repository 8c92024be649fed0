package restore

import (
	"cmp"
	"context"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// merge gives the appender the frames of the runs that copying could not complete, as a recorder of the same
// input would. Any frames that are new then join the log's own chain.
func (im *importer) merge(ctx context.Context) error {
	builders := map[*bundleRun]*stepBuilder{}
	for _, run := range im.runs {
		if run.needsMerge() {
			run.Result = appender.Result{} // The appender counts every frame again.
			builders[run] = &stepBuilder{step: appender.Step{Recording: run.Recording}}
		}
	}
	if len(builders) == 0 {
		return nil
	}
	sink := appender.NewImporter(ctx, im.log.JS)
	putErr := im.putSteps(sink, builders)
	closeErr := sink.Close()
	return cmp.Or(closeErr, putErr)
}

// needsMerge reports whether the log has a longer chain of the run than the bundle, or a chain from another
// recording, or gaps that the bundle may be able to fill.
func (r *bundleRun) needsMerge() bool {
	if r.position.Erased {
		return false
	}
	hasGaps := len(r.position.Missing) > 0
	return !r.sameChain || hasGaps
}

// putSteps gives sink every step of the runs that have a builder. The service's events belong to no step.
func (im *importer) putSteps(sink appender.Sink, builders map[*bundleRun]*stepBuilder) error {
	err := im.eachEvent(func(run *bundleRun, event *tasklog.Event) error {
		builder := builders[run]
		if builder == nil || event.Type.FromService() {
			return nil
		}
		return builder.add(sink, event)
	})
	if err != nil {
		return err
	}
	for _, head := range im.heads {
		builder := builders[im.runs[head.Run]]
		if builder == nil {
			continue
		}
		if err := builder.end(sink); err != nil {
			return err
		}
	}
	return nil
}

// stepBuilder turns the events of one run back into steps. Consecutive events with the same position and
// digest make one step.
type stepBuilder struct {
	// step is the step that is being built. It is put once an event of another step comes, or the run ends.
	step appender.Step
	// furthest is the highest position of any step so far, with its digest. A fill may come after it.
	furthest eventlog.Input
	// closing holds the run's close, unless a later event has opened the run again.
	closing []tasklog.Event
	// fills holds the fill events that no filled event has confirmed or rejected yet.
	fills []tasklog.Event
}

// add takes the next event of the run's chain.
func (b *stepBuilder) add(sink appender.Sink, event *tasklog.Event) error {
	switch event.Type {
	case tasklog.EventRunClosed:
		b.closing = []tasklog.Event{*event}
	case tasklog.EventFrame, tasklog.EventRefused:
		b.closing = nil
		b.furthest = stored.InputOf(event)
		return b.addToStep(sink, *event)
	case tasklog.EventFill:
		b.fills = append(b.fills, *event)
	case tasklog.EventFilled:
		return b.finishFill(sink, event)
	default:
		// An opening or a gap is not passed on, because the appender adds its own where the log needs one.
		b.closing = nil
	}
	return nil
}

// finishFill takes a filled event. If that confirms the fills before it, they become steps of the frames and
// refusals that they stand for. Those fill the same gap in this log, if it has one.
func (b *stepBuilder) finishFill(sink appender.Sink, filled *tasklog.Event) error {
	fills := b.fills
	b.fills = nil
	if stored.FillOutcomeOf(filled) != stored.FillConfirmed {
		return nil
	}
	for _, event := range fills {
		// A fill does not say which type it replaces, but only a frame has a dialect.
		event.Type = tasklog.EventFrame
		if event.Dialect == "" {
			event.Type = tasklog.EventRefused
		}
		if event.InputPosition > b.furthest.Position {
			b.furthest = stored.InputOf(&event)
		}
		if err := b.addToStep(sink, event); err != nil {
			return err
		}
	}
	return nil
}

// addToStep adds a frame or a refusal to its step. If that is a new step, the previous one is put first.
func (b *stepBuilder) addToStep(sink appender.Sink, event tasklog.Event) error {
	if input := stored.InputOf(&event); input != b.step.Input {
		if err := b.putStep(sink); err != nil {
			return err
		}
		b.step = appender.Step{Recording: b.step.Recording, Input: input}
	}
	b.step.Events = append(b.step.Events, event)
	return nil
}

// putStep gives sink the step that is being built, unless it has no events.
func (b *stepBuilder) putStep(sink appender.Sink) error {
	if len(b.step.Events) == 0 {
		return nil
	}
	return sink.Put(b.step)
}

// end gives sink the step that is being built, and then the run's last step.
func (b *stepBuilder) end(sink appender.Sink) error {
	if err := b.putStep(sink); err != nil {
		return err
	}
	return sink.Put(appender.Step{Recording: b.step.Recording, Input: b.furthest, Events: b.closing, Last: true})
}
