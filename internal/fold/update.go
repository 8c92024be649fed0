package fold

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// applyUpdate applies what a frame says about one task.
func (s *Session) applyUpdate(event currentEvent, task *foldedTask, update *source.Update) {
	s.touch(task)
	run := event.run
	inRun := task.inRun(run.view.ID)
	isFirstMention := inRun == nil
	isGuess := run.isGuess(update.Guess, isFirstMention)
	if isFirstMention {
		inRun = &taskInRun{Run: run.view.ID, BeganWithGuess: isGuess, Secondhand: update.Secondhand}
		task.state.Runs = append(task.state.Runs, inRun)
		run.tasks = append(run.tasks, task)
	}

	if update.IsPatch {
		s.applyPatch(event, task, inRun, update)
		return
	}

	life := s.chooseLife(event, task, inRun, update)
	isLatestLife := life == task.latestLife()
	// A frame is late if its own run has recorded the life's end, or has gone on to a later life.
	isLate := inRun.Life != life.Serial || inRun.Ended
	describesPresent := isLatestLife && !isLate

	timeFromUsage := task.timeFromUsage(update)
	run.includeTime(timeFromUsage)
	event.at = cmp.Or(event.at, timeFromUsage)

	task.mergeDescription(event, update)
	if isFirstMention {
		task.inheritFrom(run)
	}
	switch update.Signal {
	case source.Start, source.Progress:
		task.mergeCopyLikelihood(update)
		task.meta.OnlyEndSeen = false
		if describesPresent && (life.endedWithRun() || life.Vanished) && task.isWitness(inRun) {
			life.revive()
		}
	case source.SetStatus:
		if isLatestLife {
			life.setLiveStatus(update.Status)
		}
	case source.End, source.Notify:
		if update.Secondhand && update.Vanished && !task.isWitness(inRun) {
			break
		}
		life.applyEnd(update, isGuess, task.view.Kind, s.endEventOf(event))
		isDefinite := !update.Tentative && !update.Vanished
		if isDefinite && inRun.Life == life.Serial {
			inRun.Ended = true
		}
	case source.Retract:
		task.retract(inRun, life, update)
		return
	}
	task.mergeStart(event, life, update)
	life.mergeLiveDetails(update)
	life.mergeAccount(update)
	task.mergePrompt(life, update)
	life.mergeUsage(update, isLate)
	run.includeTime(life.StartedAt)
	if describesPresent {
		task.mergeProgress(event, update)
	}
}

// mergeCopyLikelihood keeps the lowest likelihood that any start of the task is a copy (rule 13).
func (t *foldedTask) mergeCopyLikelihood(update *source.Update) {
	switch {
	case update.Signal != source.Start:
	case t.meta.OnlyEndSeen:
		t.meta.CopyLikelihood = int(update.Copy)
	default:
		t.meta.CopyLikelihood = min(t.meta.CopyLikelihood, int(update.Copy))
	}
}

// mergeStart takes what an update says about the start of one of the task's lives.
func (t *foldedTask) mergeStart(event currentEvent, life *foldedLife, update *source.Update) {
	previous := t.lifeBefore(life)
	if previous == nil {
		life.mergeStart(update, event.at)
		return
	}
	// An inventory gives the task's first start for every life.
	if update.Signal == source.Progress {
		update.StartedAt = time.Time{}
	}
	at := event.at
	if at.IsZero() && life.StartedAt.IsZero() && update.Signal == source.Start {
		at = t.wokenAt(event.run, previous)
	}
	life.mergeStart(update, at)
	if update.Signal == source.Start {
		life.claimRepeat(previous)
	}
}

// wokenAt returns when the last of the task's children ended, if that was after the end of a life. That is
// what wakes a subagent which nobody has called. It returns zero if there is no such time.
func (t *foldedTask) wokenAt(run *foldedRun, previous *foldedLife) time.Time {
	var at time.Time
	for _, other := range run.tasks {
		if other.view.Parent == t.view.TaskID && other.inRun(run.view.ID).Ended {
			at = latest(at, other.currentLife(other.inRun(run.view.ID)).EndedAt)
		}
	}
	if previous.EndedAt.IsZero() || !at.After(previous.EndedAt) {
		return time.Time{}
	}
	return at
}

// isGuess reports whether an update of the run, with this condition, is only the agent's guess at how a
// task of an earlier process ended (rule 6).
func (r *foldedRun) isGuess(condition source.Guess, isFirstMention bool) bool {
	switch condition {
	case source.GuessAlways:
		return true
	case source.GuessIfUnmentioned:
		return isFirstMention
	case source.GuessAtStart:
		return isFirstMention && !r.state.PastStartup
	default:
		return false
	}
}

// maxDurationMS is the longest reported duration from which a time is worked out.
const maxDurationMS = int64(365 * 24 * time.Hour / time.Millisecond)

// timeFromUsage works out the time of a progress frame from the duration that it reports, which counts
// from the task's first start. It returns zero if it cannot.
func (t *foldedTask) timeFromUsage(update *source.Update) time.Time {
	start := t.state.Lives[0].StartedAt
	millis := update.Usage.DurationMS
	hasDuration := millis != nil && *millis <= maxDurationMS
	if update.Signal != source.Progress || !hasDuration || start.IsZero() {
		return time.Time{}
	}
	return start.Add(time.Duration(*millis) * time.Millisecond)
}

// mergeDescription takes the details that hold for all of a task's lives.
func (t *foldedTask) mergeDescription(event currentEvent, update *source.Update) {
	view := &t.view
	view.Run = event.run.view.ID
	view.LastEventAt = latest(view.LastEventAt, latest(event.at, update.StartedAt))

	// The first value stands.
	view.Title = cmp.Or(view.Title, update.Title)
	view.Command = cmp.Or(view.Command, update.Command)
	view.OutputFile = cmp.Or(view.OutputFile, update.OutputFile)

	// The latest value stands.
	view.Source = cmp.Or(update.Source, view.Source)
	view.Model = cmp.Or(update.Model, view.Model, update.ObservedModel)
	view.NoticeDelivered = cmp.Or(update.NoticeDelivered, view.NoticeDelivered)
	if update.Ambient != nil {
		view.Ambient = *update.Ambient
	}

	// The values add up.
	t.addToolUseID(update.Call)
	view.Aliases = appendUnique(view.Aliases, update.Aliases...)
	view.Details = mergeMaps(view.Details, update.Details)

	t.mergeSpending(update.Spent)
	t.mergeKind(update)
	t.mergeParent(update.Parent, event.run.state.Parent)
	if update.Tree != nil {
		t.ensureWorkflow()
		view.Workflow.Name = cmp.Or(view.Workflow.Name, update.Tree.Name)
	}
	if update.Background {
		t.markBackground(update, event.at)
	}
}

// mergeKind keeps the first native type, unless that is of no known kind and the update's is.
func (t *foldedTask) mergeKind(update *source.Update) {
	view := &t.view
	revealsKind := view.Kind == tasklog.KindOther && update.Kind != ""
	if view.NativeType == "" || revealsKind {
		view.Kind = cmp.Or(update.Kind, view.Kind)
		view.NativeType = update.NativeType
	}
}

// mergeParent keeps the first parent that a frame names. Until there is one, the task has the run's.
func (t *foldedTask) mergeParent(fromFrame, fromRun string) {
	view := &t.view
	frameNamesParent := fromFrame != "" && fromFrame != view.TaskID
	hasOwnParent := view.Parent != "" && view.Parent != fromRun
	if frameNamesParent && !hasOwnParent {
		view.Parent = fromFrame
	}
	view.Parent = cmp.Or(view.Parent, fromRun)
}

// markBackground records that an update shows the task in the background (rule 2).
func (t *foldedTask) markBackground(update *source.Update, at time.Time) {
	startedInForeground := !t.view.Background && t.latestLife().StartSeen
	if update.Moved || startedInForeground {
		t.state.Moved = true
	}
	t.view.Background = true
	t.state.BackgroundedAt = cmp.Or(t.state.BackgroundedAt, at)
}

// mergeProgress takes the details that describe what the latest life is doing.
func (t *foldedTask) mergeProgress(event currentEvent, update *source.Update) {
	t.view.LastTool = cmp.Or(update.LastTool, t.view.LastTool)
	if activityApplies := t.mergeWait(event, update); activityApplies {
		t.view.Activity = cmp.Or(update.Activity, t.view.Activity)
	}
	if update.Tree != nil {
		t.mergeTree(update.Tree)
	}
}
