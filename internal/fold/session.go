package fold

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Version rises whenever the same events would give other views or records.
// Views that another version made are rebuilt.
const Version = 4

// Session is the folded state of one session. It is not safe for concurrent use.
type Session struct {
	id    string
	state sessionState
	seen  seenFrames
	// runs and runByID hold the same runs. The slice is in order of each run's first event.
	runs    []*foldedRun
	runByID map[string]*foldedRun
	// tasks is indexed by each task's key.
	tasks map[string]*foldedTask

	// changed lists, once each, the tasks that the latest event touched.
	changed []*foldedTask
	// unsaved lists, once each, the tasks that were touched since the last call of Save.
	unsaved []*foldedTask
	// dirty is true if an event has been folded since the last call of Save.
	dirty bool
	// onFrame is nil unless [Session.OnFrame] was called.
	onFrame func(id string, facts source.Facts)
}

// sessionState is what is saved of a session besides its view.
type sessionState struct {
	// Step counts the session's events. Unlike a log sequence, it is the same in every log.
	Step uint64 `json:"step"`
	// TaskCount is the number of tasks, and so the Order of the newest one.
	TaskCount int `json:"tasks"`
	// UserTurn is the start of the user's last turn.
	UserTurn moment `json:"turn"`
}

// NewSession returns the state of a session before its first event.
func NewSession(id string) *Session {
	return &Session{id: id, runByID: map[string]*foldedRun{}, tasks: map[string]*foldedTask{}}
}

// currentEvent is the event that is being folded, with its run. It is passed by value, so a function
// that refines its time does so only for itself and for the functions that it calls.
type currentEvent struct {
	*tasklog.Event
	run *foldedRun
	// at is when the event happened, or zero if that is unknown. Event.Time is when it was received.
	at time.Time
}

// Apply folds the session's next event. An event that its run has already passed changes nothing,
// and neither does an erasure: to forget a run, fold the session again without it.
// The frames that fill a gap take effect only in [Session.Refold].
func (s *Session) Apply(event *tasklog.Event) {
	s.changed = s.changed[:0]
	run := s.runByID[event.Run]
	switch {
	case !event.Type.FromService():
		redelivered := run != nil && event.Ordinal != 0 && event.Ordinal <= run.view.Events
		if !redelivered {
			s.step(event, s.applyRecorderEvent)
		}
	case run == nil:
		// The service's events create no run, unless damage took every other event that the run had.
		if event.Type == tasklog.EventDamaged && event.Run != stored.WholeLogRun {
			s.step(event, s.applyServiceEvent)
		}
	case event.Type != tasklog.EventErased:
		s.step(event, s.applyServiceEvent)
	}
}

// step counts an event as the session's next step, folds it with apply, and then updates the metadata
// of the tasks that apply touched.
func (s *Session) step(event *tasklog.Event, apply func(currentEvent)) {
	s.changed = s.changed[:0]
	run := s.findOrAddRun(event)
	s.state.Step++
	s.dirty = true
	run.dirty = true
	apply(currentEvent{Event: event, run: run})
	for _, task := range s.changed {
		task.updateMeta(event.Seq)
		task.trackEpisode(event)
	}
}

// applyRecorderEvent folds an event of a run's own chain.
func (s *Session) applyRecorderEvent(event currentEvent) {
	run := event.run
	if event.Ordinal == 0 { // The event's envelope could not be read.
		run.view.Unreadable++
		return
	}
	run.advance(event.Event)
	if event.Type == tasklog.EventFill || event.Type == tasklog.EventFilled {
		return
	}
	event.at = run.dateEvent(event.Event, time.Time{})
	s.reopenOnEvent(run)

	switch event.Type {
	case tasklog.EventFrame:
		s.applyFrame(event)
	case tasklog.EventRunOpened:
		s.applyOpened(run, decodeData[stored.Opened](event))
	case tasklog.EventRunClosed:
		s.applyClosed(event, decodeData[stored.Closed](event))
	case tasklog.EventRefused:
		run.view.Refused++
	case tasklog.EventGap:
		run.view.Gaps++
	default:
		run.view.Unreadable++
	}
}

// applyServiceEvent folds an event that the service logged about a run. The ordinal of such an event
// says how far the run had come when the service looked.
func (s *Session) applyServiceEvent(event currentEvent) {
	run := event.run
	event.at = event.Time
	switch event.Type {
	case tasklog.EventTick:
		s.settleUpTo(run, event.Ordinal)
	case tasklog.EventRunLost:
		silentSince := event.Ordinal >= run.view.Events
		if run.isOpen() && silentSince {
			s.loseRun(event, decodeData[stored.Lost](event).HeardAt)
		}
	case tasklog.EventRunFound:
		if run.view.Status == tasklog.RunLost {
			s.reopenRun(run)
		}
	case tasklog.EventDamaged:
		s.applyDamaged(event, decodeData[stored.Damaged](event))
	case tasklog.EventStopRequested:
		request := decodeData[stored.StopRequested](event)
		if task := s.tasks[request.Task]; task != nil {
			s.touch(task)
			task.view.StopRequestedAt = cmp.Or(task.view.StopRequestedAt, event.at)
		}
	}
}

// decodeData decodes the data of an event that is not a frame. If that fails, it counts the event as
// unreadable and returns as much as was decoded.
func decodeData[T any](event currentEvent) T {
	var data T
	if err := codec.Unmarshal(event.Data, &data); err != nil {
		event.run.view.Unreadable++
	}
	return data
}

// applyFrame has a frame's dialect read it, and applies the facts to the run and its tasks.
func (s *Session) applyFrame(event currentEvent) {
	run := event.run
	dialect := registry.Dialect(event.Dialect)
	frame, err := wire.Parse(event.Data)
	if dialect == nil || err != nil {
		run.view.Unreadable++
		return
	}
	id := dialect.FrameID(frame)
	if id != "" {
		isNew := s.seen.add(run.frameScope(dialect.Name), id)
		if !isNew {
			// The run overlaps another recording, so it is past the start of its process.
			run.state.PastStartup = true
			s.applyRepeatedClose(event, dialect, id, frame)
			return
		}
	}
	facts := dialect.Read(run.state.Memo, event.Task, frame)
	if facts.Unreadable {
		run.view.Unreadable++
		return
	}
	dropImpossibleTimes(&facts, event.Time)
	if facts.NotUnderstood {
		run.view.NotUnderstood++
	}
	event.at = run.dateEvent(event.Event, facts.At)
	if s.onFrame != nil {
		s.onFrame(id, facts)
	}
	if facts.Open != nil {
		s.applyOpenFrame(event, id, &facts)
		return
	}
	run.view.OnDisk = run.view.OnDisk || dialect.Sparse
	s.mergeRunFacts(run, dialect.Source, &facts)
	s.applyTurn(event, facts.Turn)
	if facts.Inventory {
		s.applyInventory(event, facts.Updates)
		return
	}
	for i := range facts.Updates {
		update := &facts.Updates[i]
		task := s.findOrAddTask(event, update)
		if task != nil {
			s.applyUpdate(event, task, update)
		}
	}
}

// touch notes that the current event may change a task's view, so that the task is reported by
// [Session.Changed] and saved.
func (s *Session) touch(task *foldedTask) {
	if task.touchedStep == s.state.Step {
		return
	}
	task.touchedStep = s.state.Step
	s.changed = append(s.changed, task)
	if !task.unsaved {
		task.unsaved = true
		s.unsaved = append(s.unsaved, task)
	}
}
