package fold

import (
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// This file lets a history fold a session in the agent's order, which need not be that of the log or even that
// of a run's chain. Such a state is good for the views of tasks. It is not to be saved.

// OnFrame has the session call observe with the id and the facts of each frame, just before they take effect.
// The id is empty if the frame has none. What observe changes of the updates takes effect in their place.
func (s *Session) OnFrame(observe func(id string, facts source.Facts)) { s.onFrame = observe }

// ApplyReordered folds an event even if its run has already passed it. The caller must give each event once,
// and leave out the fill events that were not confirmed.
func (s *Session) ApplyReordered(event *tasklog.Event) {
	run := s.runByID[event.Run]
	switch {
	case event.Type == tasklog.EventFill:
		s.step(event, s.applyFill)
	case run == nil || event.Type.FromService() || event.Ordinal == 0:
		s.Apply(event)
	default:
		reached := max(run.view.Events, event.Ordinal)
		run.view.Events = event.Ordinal - 1
		s.Apply(event)
		run.view.Events = reached
	}
}

// ApplyImplied folds an update that is in no frame of its own, because a later frame tells that it happened at
// a time. The event is that frame's envelope.
func (s *Session) ApplyImplied(event *tasklog.Event, at time.Time, update *source.Update) {
	s.step(event, func(event currentEvent) {
		event.at = at
		if task := s.findOrAddTask(event, update); task != nil {
			s.applyUpdate(event, task, update)
		}
	})
}
