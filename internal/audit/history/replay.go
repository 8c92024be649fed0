package history

import (
	"context"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// History is the events of a session in the agent's order. It holds a small entry for each event, and reads the
// events themselves from the log again.
type History struct {
	log    eventlog.Log
	survey *survey
	// entries is in the agent's order. An index into it is a position.
	entries []*entry
	// originals holds the first entry of each frame.
	originals map[identity]*entry

	// present is the session folded in the order of the log. It is nil if that is also the agent's order, and
	// so are the two maps.
	present *fold.Session
	// lastSteps holds, by task, the position of the last step that concerns it and is not redundant.
	lastSteps map[string]int
	// concerned holds the tasks that each event concerns, by sequence.
	concerned map[uint64][]string
}

// Read returns the history of a session up to the present end of the log.
func Read(ctx context.Context, log eventlog.Log, session string) (*History, error) {
	s, err := readSurvey(ctx, log, session)
	if err != nil {
		return nil, err
	}
	h := &History{log: log, survey: s}
	h.entries, h.originals = placeAll(s)
	if h.isInLogOrder() {
		return h, nil
	}

	present, err := Fold(ctx, log, session, s.lastSeq)
	if err != nil {
		return nil, err
	}
	lastSteps := map[string]int{}
	concerned := map[uint64][]string{}
	for step, err := range h.Steps(ctx) {
		if err != nil {
			return nil, err
		}
		concerned[step.Event.Seq] = step.tasks
		if step.Redundant {
			continue
		}
		for _, task := range step.tasks {
			lastSteps[task] = step.position
		}
	}
	h.present = present
	h.lastSteps = lastSteps
	h.concerned = concerned
	return h, nil
}

// isInLogOrder reports whether the history folds exactly the session's events, in the order of the log.
func (h *History) isInLogOrder() bool {
	var previous uint64
	for _, e := range h.entries {
		isFoldedAsStored := !e.inert && !e.isCopy && e.implied == nil
		if e.seq <= previous || !isFoldedAsStored {
			return false
		}
		previous = e.seq
	}
	return !h.survey.hasFills
}

// State is a session as it stood at a position of its history.
//
// A few details of a view depend on the order of folding, such as which run mentioned the task last. So from its
// last step on, a task has its present view, and every history ends in the view that the projector gives.
type State struct {
	session  *fold.Session
	history  *History
	position int
}

// holderOf returns the fold that has the right view of a task.
func (s State) holderOf(key string) *fold.Session {
	if last, known := s.history.lastSteps[key]; known && s.position >= last {
		return s.history.present
	}
	return s.session
}

// Task returns the view of the task with a key, or nil.
func (s State) Task(key string) *tasklog.Task { return s.holderOf(key).Task(key) }

// TaskRecords returns the records of all tasks, in order of first mention.
func (s State) TaskRecords() []stored.Task {
	records := s.session.TaskRecords()
	if s.history.present == nil {
		return records
	}
	presentRecords := map[string]stored.Task{}
	for _, record := range s.history.present.TaskRecords() {
		presentRecords[fold.KeyOf(&record.View)] = record
	}
	for i := range records {
		key := fold.KeyOf(&records[i].View)
		if record, exists := presentRecords[key]; exists && s.holderOf(key) == s.history.present {
			records[i] = record
		}
	}
	return records
}

// Tasks returns the views of all tasks, in order of first mention.
func (s State) Tasks() []tasklog.Task {
	var views []tasklog.Task
	for _, record := range s.TaskRecords() {
		views = append(views, record.View)
	}
	return views
}

// View returns the view of the session.
func (s State) View() tasklog.Session { return s.session.View() }

// Run returns the view of a run, or nil. Its counts of events and gaps are not reliable.
func (s State) Run(id string) *tasklog.Run { return s.session.Run(id) }

// Step is an event, with the state of its session just after it in the agent's order.
type Step struct {
	Event *tasklog.Event
	// State is valid only until the next step. The views that it returns stay valid.
	State
	// At is when the event happened. If nothing tells that, it is the last time that its run gave before, or zero.
	At time.Time
	// Redundant is true if the event adds nothing to the history of a task, as when an earlier run holds the same frame.
	Redundant bool

	// ownTime is At if the event is known to have happened then, and otherwise zero.
	ownTime time.Time
	// tasks lists the tasks that the event is about or changed.
	tasks []string
}

// Concerns reports whether the event is about a task or changed it. The task is named by its key.
func (s Step) Concerns(key string) bool { return slices.Contains(s.tasks, key) }

// newStep describes an event, given the tasks that it changed.
func newStep(event *tasklog.Event, e *entry, state State, changed []string) Step {
	step := Step{Event: event, State: state, At: e.at, Redundant: e.isCopy || e.inert, tasks: changed}
	if e.dated {
		step.ownTime = e.at
	}
	if e.task != "" && !step.Concerns(e.task) {
		step.tasks = append(step.tasks, e.task)
	}
	return step
}

// Steps folds the history. Each event is one step.
func (h *History) Steps(ctx context.Context) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		h.foldUpTo(ctx, fold.NewSession(h.survey.session), len(h.entries))(yield)
	}
}

// foldUpTo folds the entries before a position into an empty session.
//
// It reads the log in order, and holds an event only until its turn comes. So a session that was recorded in
// the agent's order is never in memory as a whole.
func (h *History) foldUpTo(ctx context.Context, session *fold.Session, end int) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		if end == 0 {
			return
		}
		reader := newSessionReader(ctx, h.log, h.survey.session, eventlog.Range{Until: h.survey.lastSeq})
		next, stop := iter.Pull(reader.events)
		defer stop()
		held := map[uint64]*tasklog.Event{}
		var lastRead uint64
		implied := impliedStates{}
		session.OnFrame(implied.dropOutdated)
		for position, e := range h.entries[:end] {
			if e.implied != nil {
				session.ApplyImplied(&tasklog.Event{Seq: e.seq, Run: e.run.id, Time: e.stored}, e.at, e.implied)
				implied.note(e.implied)
				continue
			}
			for lastRead < e.seq {
				event, more := next()
				if !more {
					break
				}
				held[event.Seq] = event
				lastRead = event.Seq
			}
			if reader.err != nil {
				yield(Step{}, reader.err)
				return
			}
			event := held[e.seq]
			if event == nil { // Its run has been pruned since the survey.
				continue
			}
			delete(held, e.seq)
			var changed []string
			if !e.inert {
				changed = applyReordered(session, event)
			}
			if !yield(newStep(event, e, State{session: session, history: h, position: position}, changed), nil) {
				return
			}
		}
	}
}

// applyReordered folds an event and returns the tasks that it mentioned or changed. The opening or the close of
// a run counts only for the tasks whose views it changes, because another run may hold them.
func applyReordered(session *fold.Session, event *tasklog.Event) []string {
	if event.Type != tasklog.EventRunOpened && event.Type != tasklog.EventRunClosed {
		session.ApplyReordered(event)
		return session.Changed()
	}
	before := map[string]*tasklog.Task{}
	for _, share := range session.TaskShares(event.Run) {
		before[fold.KeyOf(&share.Task)] = &share.Task
	}
	session.ApplyReordered(event)
	return slices.DeleteFunc(session.Changed(), func(task string) bool { return reflect.DeepEqual(before[task], session.Task(task)) })
}

// Follow yields the history's steps, and then a step for each event as it is stored. What has been yielded cannot
// be put in another order, so those come in the order of the log. The history is of no other use afterwards.
func (h *History) Follow(ctx context.Context) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		session := fold.NewSession(h.survey.session)
		for step, err := range h.foldUpTo(ctx, session, len(h.entries)) {
			if !yield(step, err) || err != nil {
				return
			}
		}
		if h.present != nil {
			session = h.present
		}
		live := eventlog.Range{After: h.survey.lastSeq, Follow: true}
		for folded, err := range continueFold(ctx, h.log, session, h.survey.session, live) {
			if err != nil {
				yield(Step{}, err)
				return
			}
			state := State{session: session, history: h, position: len(h.entries)}
			if !yield(newStep(folded.Event, h.surveyLive(folded.Event), state, session.Changed()), nil) {
				return
			}
		}
	}
}

// surveyLive returns the entry of an event that was stored after the history was read.
func (h *History) surveyLive(event *tasklog.Event) *entry {
	e := h.survey.add(event, fold.AsStored)
	e.place.due = e.stored
	e.takeTimeOfReceipt()
	if e.identity != (identity{}) {
		e.isCopy = h.originals[e.identity] != nil
		h.originals[e.identity] = e
	}
	return e
}

// positionOf returns the position of the event with a sequence, or -1 if it is not of this session.
func (h *History) positionOf(seq uint64) int {
	return slices.IndexFunc(h.entries, func(e *entry) bool { return e.seq == seq && e.implied == nil })
}

// After returns a test for whether a step of a task comes after the event with a sequence. If that event is not
// in the task's history, the steps that come after it are those that were stored later.
func (h *History) After(key string, seq uint64) func(Step) bool {
	if !slices.Contains(h.concerned[seq], key) {
		return func(step Step) bool { return step.Event.Seq > seq }
	}
	position := h.positionOf(seq)
	return func(step Step) bool { return step.position > position }
}

// SeqsInLog returns the sequences of all the events of a run, in the order of the log.
func (h *History) SeqsInLog(runID string) []uint64 {
	seqs := h.survey.seqsOf(runID, func(*entry) bool { return true })
	slices.Sort(seqs)
	return seqs
}

// SeqsInInput returns the sequences of a run's events in the order of its input, which has each frame that
// filled a gap once, at its position. It leaves out the fill events that never took effect.
func (h *History) SeqsInInput(runID string) []uint64 {
	return h.survey.seqsOf(runID, func(e *entry) bool { return !e.unplaced })
}
