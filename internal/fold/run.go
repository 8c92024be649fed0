package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// foldedRun is all that the fold knows of one run.
type foldedRun struct {
	// view is the run's view but for the counts of tasks, which viewRun derives.
	view  tasklog.Run
	state runState
	// position is what the log holds of the run's input.
	position stored.Position
	// cost holds the stretches of the agent's meters that the run has seen, in order.
	cost []stored.CostSpan
	// tasks lists the tasks that the run has mentioned. Each has a taskInRun for this run.
	tasks []*foldedTask
	// listed is the subset of tasks that is in the run's latest inventory.
	listed []*foldedTask
	// dirty is true if the run's record has to be saved.
	dirty bool
}

// runState is what is saved of a run besides its view and its position.
type runState struct {
	// Memo belongs to the run's dialect.
	Memo source.Memo `json:"memo,omitempty"`
	// Heartbeat and CanStop say whether the recorder keeps a heartbeat and takes requests to stop a task.
	Heartbeat bool `json:"heartbeat,omitzero"`
	CanStop   bool `json:"can_stop,omitzero"`
	// Parent is the parent of those tasks of the run whose frames name none.
	Parent string `json:"parent,omitempty"`
	// PastStartup is true once the agent's process has begun its first turn. Until then, a notification
	// may be a guess about an earlier process (rule 6).
	PastStartup bool `json:"begun,omitzero"`
	// OpenTurns holds the starts of the turns that have not ended, oldest first.
	OpenTurns []moment `json:"turns,omitempty"`
	// Clock is the latest time that the run is known to have reached.
	Clock time.Time `json:"clock,omitzero"`
	// Stale is true while frames arrive long after their own times, as when an old file is piped in.
	Stale bool `json:"stale,omitzero"`
	// BrokenLines is the count of broken lines that the latest close gave. The view's Unreadable includes it.
	BrokenLines int `json:"broken,omitzero"`
	// HasOpenFrames is true once the run has had an open frame, and LostAfterMS is the silence that those allow.
	HasOpenFrames bool  `json:"open_frames,omitzero"`
	LostAfterMS   int64 `json:"lost_after_ms,omitzero"`
}

// staleAfter is how far behind their receipt frames may be and still count as live.
const staleAfter = 15 * time.Minute

// findOrAddRun returns the run of an event. A new run is open.
func (s *Session) findOrAddRun(event *tasklog.Event) *foldedRun {
	if run := s.runByID[event.Run]; run != nil {
		return run
	}
	run := &foldedRun{
		view:  tasklog.Run{ID: event.Run, Session: s.id, Status: tasklog.RunOpen, RecordedAt: event.Time},
		state: runState{Memo: source.Memo{}},
	}
	s.runs = append(s.runs, run)
	s.runByID[event.Run] = run
	return run
}

func (r *foldedRun) isOpen() bool { return r.view.Status == tasklog.RunOpen }

// advance moves the run's ordinal and position past an event of its chain, and keeps the count of gaps.
func (r *foldedRun) advance(event *tasklog.Event) {
	if event.Ordinal > r.view.Events+1 {
		r.view.Gaps++
	}
	r.view.Events = event.Ordinal
	r.position.Advance(event)
	if event.Type == tasklog.EventFilled && stored.FillOutcomeOf(event) != stored.FillRejected {
		r.view.Gaps = len(r.position.Missing)
	}
}

// dateEvent returns when an event happened, and extends the run's span of time to include it.
// The result is frameTime if that is set, else the time of receipt if the event was recorded live,
// else zero.
func (r *foldedRun) dateEvent(event *tasklog.Event, frameTime time.Time) time.Time {
	at := frameTime
	if !frameTime.IsZero() {
		r.state.Stale = event.Time.Sub(frameTime) > staleAfter
	} else if event.Live && !r.state.Stale {
		at = event.Time
	}
	r.includeTime(at)
	return at
}

// includeTime extends the run's span of time to include at, unless that is zero.
func (r *foldedRun) includeTime(at time.Time) {
	r.view.StartedAt = earliest(r.view.StartedAt, at)
	r.state.Clock = latest(r.state.Clock, at)
}

// mergeRunFacts takes what a frame says about its run as a whole.
func (s *Session) mergeRunFacts(run *foldedRun, from tasklog.Source, facts *source.Facts) {
	view := &run.view
	learnsOrigin := (view.Folder == "" && facts.Folder != "") || (view.Branch == "" && facts.Branch != "") ||
		(view.Commit == "" && facts.Commit != "") || (view.AgentVersion == "" && facts.AgentVersion != "") ||
		(view.Model == "" && facts.Model != "")
	if facts.SessionID != "" && !slices.Contains(view.SessionIDs, facts.SessionID) {
		view.SessionIDs = append(view.SessionIDs, facts.SessionID)
	}
	view.Source = cmp.Or(view.Source, from)
	view.Folder = cmp.Or(view.Folder, facts.Folder)
	view.Commit = cmp.Or(view.Commit, facts.Commit)
	view.AgentVersion = cmp.Or(facts.AgentVersion, view.AgentVersion)
	view.Model = cmp.Or(facts.Model, view.Model)
	view.Branch = cmp.Or(facts.Branch, view.Branch)
	if facts.Cost != nil {
		run.mergeCost(facts.Cost, facts.At)
	}
	if learnsOrigin {
		s.passOnOrigin(run)
	}
}

// applyOpened takes a recorder's description of a run. A run is opened again each time a recorder
// resumes it: the first source, input and parent stand, and for the rest the latest values do.
func (s *Session) applyOpened(run *foldedRun, opened stored.Opened) {
	view := &run.view
	view.Source = cmp.Or(view.Source, opened.Source)
	view.Input = cmp.Or(view.Input, opened.Input)
	run.state.Parent = cmp.Or(run.state.Parent, opened.Parent)

	view.Host = cmp.Or(opened.Host, view.Host)
	view.Folder = cmp.Or(opened.Folder, view.Folder)
	view.Commit = cmp.Or(opened.Commit, view.Commit)
	view.Branch = cmp.Or(opened.Branch, view.Branch)
	view.User = cmp.Or(opened.User, view.User)
	view.Labels = mergeMaps(view.Labels, opened.Labels)
	view.OnDisk = view.OnDisk || opened.InFiles
	run.state.Heartbeat = opened.Heartbeat
	run.state.CanStop = opened.CanStop
	if len(opened.Supersedes) > 0 {
		s.supersede(run, opened.Supersedes)
	}
	s.passOnOrigin(run)
	s.touchLiveTasks(run)
}

// applyDamaged restores what a run's opening said, in case the damage took it. If the damage took the
// run's last events, the run is lost until its recorder or its input brings more of it.
func (s *Session) applyDamaged(event currentEvent, damaged stored.Damaged) {
	run := event.run
	view := &run.view
	view.Source = cmp.Or(view.Source, damaged.Opened.Source)
	view.Input = cmp.Or(view.Input, damaged.Opened.Input)
	view.Host = cmp.Or(view.Host, damaged.Opened.Host)
	view.Folder = cmp.Or(view.Folder, damaged.Opened.Folder)
	view.Commit = cmp.Or(view.Commit, damaged.Opened.Commit)
	view.Branch = cmp.Or(view.Branch, damaged.Opened.Branch)
	view.User = cmp.Or(view.User, damaged.Opened.User)
	view.Labels = mergeMaps(damaged.Opened.Labels, view.Labels)
	s.passOnOrigin(run)
	s.touchLiveTasks(run)

	lostLastEvents := damaged.Events > view.Events
	if run.isOpen() && lostLastEvents {
		s.loseRun(event, time.Time{})
	}
}

// loseRun marks a run as lost. It ends at its last sign of life, which is its latest frame or the heartbeat
// at heardAt, and not when the loss was noticed.
func (s *Session) loseRun(event currentEvent, heardAt time.Time) {
	event.at = latest(event.run.state.Clock, heardAt)
	s.endRun(event, tasklog.RunLost, tasklog.EndRunLost)
}

func (s *Session) applyClosed(event currentEvent, closed stored.Closed) {
	run := event.run
	run.view.ExitCode = closed.ExitCode
	run.view.Signal = closed.Signal
	run.state.Heartbeat = false
	run.state.CanStop = false

	// This count replaces that of an earlier close. Each counts from the start of the input, and a line
	// that was cut short then may have been completed since.
	broken := max(closed.Broken, 0)
	run.view.Unreadable += broken - run.state.BrokenLines
	run.state.BrokenLines = broken

	s.closeSuperseded(event)
	s.endRun(event, tasklog.RunClosed, tasklog.EndRunClosed)
	if closed.Exited || run.state.HasOpenFrames && closed.ExitCode != nil {
		s.finalizeEnds(run)
	}
}

// endRun marks a run as closed or lost. It ends the run's live tasks that no other open run is
// recording (rule 5), and settles every life that the run has ended.
func (s *Session) endRun(event currentEvent, status tasklog.RunStatus, cause tasklog.EndCause) {
	run := event.run
	run.view.Status = status
	run.view.EndedAt = latest(run.state.Clock, event.at)
	s.touchLiveTasks(run)
	for _, task := range run.tasks {
		life := task.latestLife()
		// A finished life is not skipped if it is this run's, because a close replaces a loss as its cause.
		finishedElsewhere := life.Status.Finished() && !task.isAtLatestLife(run)
		if finishedElsewhere || s.isRecordedByOpenRun(task) {
			continue
		}
		ended := life.inferEnd(cause, s.endEventOf(event))
		if ended {
			s.touch(task)
		}
	}
	s.settleUpTo(run, run.view.Events)
}

// isRecordedByOpenRun reports whether an open run is a witness of the task's latest life.
func (s *Session) isRecordedByOpenRun(task *foldedTask) bool {
	return slices.ContainsFunc(task.state.Runs, func(inRun *taskInRun) bool {
		return task.isWitness(inRun) && s.runByID[inRun.Run].isOpen()
	})
}

// reopenOnEvent reopens a run because its recorder has logged more. A run of open frames waits for a frame that
// is new, so that a retry changes nothing.
func (s *Session) reopenOnEvent(run *foldedRun) {
	if !run.state.HasOpenFrames {
		s.reopenRun(run)
	}
}

// reopenRun lets a closed or lost run go on, and revives the tasks that ended only because a run had.
// It does nothing to an open run.
func (s *Session) reopenRun(run *foldedRun) {
	if run.isOpen() {
		return
	}
	run.view.Status = tasklog.RunOpen
	run.view.EndedAt = time.Time{}
	for _, task := range run.tasks {
		if life := task.latestLife(); task.isWitness(task.inRun(run.view.ID)) && life.endedWithRun() && !life.Final {
			life.revive()
		}
	}
	s.touchLiveTasks(run)
}

// touchLiveTasks touches the run's live tasks, whose views depend on the run's state.
func (s *Session) touchLiveTasks(run *foldedRun) {
	for _, task := range run.tasks {
		if !task.latestLife().Status.Finished() {
			s.touch(task)
		}
	}
}

// settleUpTo settles the lives that the run ended at or before an ordinal (rule 8).
func (s *Session) settleUpTo(run *foldedRun, ordinal uint64) {
	for _, task := range run.tasks {
		for _, life := range task.state.Lives {
			if life.awaitsSettling(run) && life.End.Ordinal <= ordinal {
				life.Settled = true
				task.mayNeedEnding(life)
				s.touch(task)
			}
		}
	}
}
