package fold

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// applyInventory takes the whole set of a run's live background tasks, and drops those that were in
// the run's previous inventory and are not in this one (rule 4).
func (s *Session) applyInventory(event currentEvent, entries []source.Update) {
	run := event.run
	previous := run.listed
	run.listed = make([]*foldedTask, 0, len(entries))
	for i := range entries {
		entry := &entries[i]
		task := s.findOrAddTask(event, entry)
		if task == nil || s.isListedNow(task) {
			continue
		}
		task.listedStep = s.state.Step
		run.listed = append(run.listed, task)
		s.applyInventoryEntry(event, task, entry)
	}
	for _, task := range previous {
		if !s.isListedNow(task) {
			s.dropTask(event, task)
		}
	}
}

// isListedNow reports whether the inventory that is being folded has listed a task so far.
func (s *Session) isListedNow(task *foldedTask) bool { return task.listedStep == s.state.Step }

// applyInventoryEntry applies one entry of an inventory, and revives its task if that had been dropped.
func (s *Session) applyInventoryEntry(event currentEvent, task *foldedTask, entry *source.Update) {
	runID := event.run.view.ID
	// An entry that says nothing new must not touch its task, or each inventory would rewrite the
	// view of every task in it.
	if task.isRepeatedEntry(runID, entry) {
		return
	}
	s.applyUpdate(event, task, entry)
	inRun := task.inRun(runID)
	inRun.Listed = true
	if life := task.latestLife(); life.Serial == inRun.Life && life.EndCause == tasklog.EndDropped {
		life.revive()
	}
}

// isRepeatedEntry reports whether a run's previous inventory listed the task, and the entry in its new
// one adds nothing to what is known.
func (t *foldedTask) isRepeatedEntry(runID string, entry *source.Update) bool {
	inRun := t.inRun(runID)
	if inRun == nil || !inRun.Listed {
		return false
	}
	changesLife := entry.Life != "" && entry.Life != t.lifeBySerial(inRun.Life).Key
	changesAmbient := entry.Ambient != nil && *entry.Ambient != t.view.Ambient
	addsTitle := entry.Title != "" && t.view.Title == ""
	addsType := entry.NativeType != "" && t.view.NativeType == ""
	return !changesLife && !changesAmbient && !addsTitle && !addsType
}

// dropTask ends the life of a task that has left its run's inventory, unless the task is paused.
func (s *Session) dropTask(event currentEvent, task *foldedTask) {
	s.touch(task)
	inRun := task.inRun(event.run.view.ID)
	inRun.Listed = false
	life := task.lifeBySerial(inRun.Life)
	if life.Status == tasklog.StatusPaused {
		return
	}
	ended := life.inferEnd(tasklog.EndDropped, s.endEventOf(event))
	if ended {
		task.view.LastEventAt = latest(task.view.LastEventAt, event.at)
	}
}
