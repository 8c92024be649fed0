package fold

import (
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file folds open frames. Their program says outright what is so, and in order, so nothing has to be matched
// or guessed. Inventories, inferred ends, settling and trees follow the same rules as for any agent.

// applyOpenFrame applies a frame that the session has not seen: first its patch, then its inventory, then its close.
func (s *Session) applyOpenFrame(event currentEvent, id string, facts *source.Facts) {
	run := event.run
	run.view.Source = cmp.Or(run.view.Source, facts.Open.Source)
	run.state.HasOpenFrames = true
	run.state.LostAfterMS = cmp.Or(facts.Open.LostAfter.Milliseconds(), run.state.LostAfterMS)
	s.reopenRun(run)

	for i := range facts.Updates {
		if task := s.findOrAddTask(event, &facts.Updates[i]); task != nil {
			s.applyUpdate(event, task, &facts.Updates[i])
		}
	}
	if facts.Open.Live != nil {
		s.applyInventory(event, facts.Open.Live)
	}
	if facts.Open.Close {
		s.closeOnce(event, id)
	}
}

// applyRepeatedClose takes a frame whose id the session has seen. If it is a close that only another run has had,
// it closes this run too. Otherwise a run that repeats another, such as a file that is also posted, would never close.
func (s *Session) applyRepeatedClose(event currentEvent, dialect *source.Dialect, id string, frame wire.Object) {
	if dialect.Scope == nil {
		return
	}
	event.run.state.HasOpenFrames = true
	if facts := dialect.Read(nil, "", frame); facts.Open.Close {
		s.closeOnce(event, id)
	}
}

// closeOnce closes a run for a frame, unless a frame with the same id has done so before.
func (s *Session) closeOnce(event currentEvent, id string) {
	run := event.run
	if id != "" {
		isNew := s.seen.add("close "+run.view.ID, id)
		if !isNew {
			return
		}
	}
	run.state.LostAfterMS = 0
	s.endRun(event, tasklog.RunClosed, tasklog.EndRunClosed)
	s.finalizeEnds(run)
}

// finalizeEnds is called for a closed run whose program is over. The ends that were inferred in the run can no
// longer be taken back, and an inventory that comes later starts afresh.
func (s *Session) finalizeEnds(run *foldedRun) {
	for _, task := range run.tasks {
		life := task.latestLife()
		if life.End.Run == run.view.ID && !life.endedByAgent() && !life.Final {
			life.Final = true
			s.touch(task)
		}
	}
	for _, task := range run.listed {
		task.inRun(run.view.ID).Listed = false
		s.touch(task)
	}
	run.listed = nil
}

// applyPatch applies an update of an open frame, or an entry of its inventory, whose signal is Progress.
func (s *Session) applyPatch(event currentEvent, task *foldedTask, inRun *taskInRun, patch *source.Update) {
	life := task.lifeForPatch(inRun, patch)
	task.patchDescription(event, patch)

	switch {
	case patch.Signal == source.SetStatus:
		life.setLiveStatus(patch.Status)
	case patch.Signal == source.Progress && life.Status.Finished() && !life.endedByAgent():
		life.revive()
	case patch.Signal == source.Notify && !life.endedByAgent():
		life.replaceOutcome(patch, tasklog.EndReported, s.endEventOf(event))
		life.Settled = true
	}

	isAtWork := !life.Status.Finished() && life.Status != tasklog.StatusPending
	if isAtWork && !life.StartSeen {
		life.StartSeen = true
		life.StartedAt = event.at
		inRun.addStart(life)
	}
	// The first reported outcome stands (rule 3), and the details of another would be wrong beside it.
	isOtherOutcome := patch.Signal == source.Notify && patch.Status != life.Status
	if !isOtherOutcome {
		life.patchDetails(patch)
	}
	task.mergePrompt(life, patch)
	task.mergeProgress(event, patch)
}

// lifeForPatch returns the task's latest life, after adding the next one if the patch shows the task live
// again and the latest cannot revive. An inventory alone does not undo a reported end, because it may be out of date.
func (t *foldedTask) lifeForPatch(inRun *taskInRun, patch *source.Update) *foldedLife {
	life := t.latestLife()
	inRun.Life = life.Serial
	setsLiveStatus := patch.Signal == source.SetStatus
	opensNext := setsLiveStatus
	if !life.endedByAgent() {
		opensNext = life.Final && (setsLiveStatus || patch.Signal == source.Progress)
	}
	if opensNext {
		life = t.insertLife(len(t.state.Lives))
		t.resetForNewLife()
		inRun.Life = life.Serial
	}
	return life
}

// patchDescription takes the details that hold for all of a task's lives.
func (t *foldedTask) patchDescription(event currentEvent, patch *source.Update) {
	view := &t.view
	isFirstPatch := view.Run == ""
	inBackground := !patch.Foreground && (patch.Background || view.Background || isFirstPatch)
	if inBackground && !view.Background && !isFirstPatch {
		t.state.Moved = true
		t.state.BackgroundedAt = event.at
	}

	view.Run = event.run.view.ID
	view.Source = patch.Source
	view.LastEventAt = latest(view.LastEventAt, event.at)
	view.Kind = cmp.Or(patch.Kind, view.Kind)
	view.Title = cmp.Or(patch.Title, view.Title)
	view.Command = cmp.Or(patch.Command, view.Command)
	view.Model = cmp.Or(patch.Model, view.Model)
	if patch.Parent != view.TaskID {
		view.Parent = cmp.Or(patch.Parent, view.Parent)
	}
	if patch.Tree != nil {
		t.ensureWorkflow()
		view.Workflow.Name = cmp.Or(patch.Tree.Name, view.Workflow.Name)
	}
	if patch.Spent != nil {
		t.state.Spending = patch.Spent
	}
	view.Background = inBackground
	t.meta.OnlyEndSeen = false // A program reports only its own tasks, so this is no copy.
}

// patchDetails takes the details that each life has for itself.
func (l *foldedLife) patchDetails(patch *source.Update) {
	l.Summary = cmp.Or(patch.Summary, l.Summary)
	l.Error = cmp.Or(patch.Error, l.Error)
	l.ExitCode = cmp.Or(patch.ExitCode, l.ExitCode)
	l.Usage.Tokens = cmp.Or(patch.Usage.Tokens, l.Usage.Tokens)
	l.Usage.ToolUses = cmp.Or(patch.Usage.ToolUses, l.Usage.ToolUses)
	l.Usage.DurationMS = cmp.Or(patch.Usage.DurationMS, l.Usage.DurationMS)
}
