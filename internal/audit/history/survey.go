package history

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// role says which rule finds an entry's place.
type role uint8

const (
	// inRunOrder is for an event that follows all that its run recorded before it.
	inRunOrder role = iota
	// byOwnTime is for a dated row of a file, which need not be in order of time.
	byOwnTime
	// journalRow is for a row of a workflow's journal, which has no time.
	journalRow
	// fromService is for an event of the service. Its time is not the agent's if the run was imported.
	fromService
)

// entry is what is kept of an event in order to place it, or an update that a frame implies.
type entry struct {
	seq uint64
	run *surveyedRun
	// task is a key of the fold.
	task string
	kind tasklog.EventType
	role role
	// stored is when the event was received, and live is true if that was as it was emitted.
	stored time.Time
	live   bool

	// at is when the event happened if dated is true. Otherwise it is the last time that its run gave before, or zero.
	at    time.Time
	dated bool
	// changesStatus is true if the frame changed a status when its run was folded alone.
	changesStatus bool
	// endsTask is true if the frame gives the end of its task, and needsTask if it cannot create its task.
	endsTask, needsTask bool
	// tree is set for a row of a journal and for a workflow's final file.
	tree *source.Tree
	// implied is set if the entry is no event, but something that the frame with its seq tells of an earlier time.
	implied *source.Update

	// identity is the same for the copies of a frame in different runs. It is zero for other events.
	identity identity
	// isCopy is true if an earlier run holds the same frame.
	isCopy bool
	// unplaced is true for a fill event that never took effect. It is inert too.
	unplaced bool
	// inert is true for an event that a history does not fold.
	inert bool
	place place
}

func (e *entry) holdsFrame() bool { return e.kind == tasklog.EventFrame || e.kind == tasklog.EventFill }

// identity tells a frame from all others of its session. A run may hold equal frames, which occurrence counts.
type identity struct {
	hash       uint64
	occurrence int
}

// surveyedRun is what one run tells when it is folded alone, so that no order of import can affect it.
type surveyedRun struct {
	id string
	// input is the id of the first run that recorded the same input.
	input string
	// entries is in the order of the run's input.
	entries []*entry
	// isFile is true if the run is one of several files that together record the session.
	isFile bool
	// overlaps leads towards one run that stands for all those that record the same work. It is nil in that run.
	overlaps *surveyedRun

	state *fold.Session
	// frameID and facts are those of the frame that is being folded.
	frameID string
	facts   source.Facts
	// ordinal is that of the last event of the run's chain.
	ordinal     uint64
	livesByTask map[string][]tasklog.Life
	occurrences map[uint64]int
	// lastRowAt holds, by task, the time of the last row that is placed by its own time.
	lastRowAt map[string]time.Time
}

// survey holds an entry for each event of a session.
type survey struct {
	session string
	// runs is in order of each run's first event.
	runs    []*surveyedRun
	runByID map[string]*surveyedRun
	// count is the number of entries, and lastSeq the highest sequence.
	count    int
	lastSeq  uint64
	hasFills bool
	seed     maphash.Seed
}

func newSurvey(session string) *survey {
	return &survey{session: session, runByID: map[string]*surveyedRun{}, seed: maphash.MakeSeed()}
}

// readSurvey surveys a session to the present end of the log.
func readSurvey(ctx context.Context, log eventlog.Log, session string) (*survey, error) {
	reader := newSessionReader(ctx, log, session, eventlog.Range{})
	s := newSurvey(session)
	for event := range reader.events {
		// Fills are rare and take two more reads to place, so the first read assumes that there are none.
		if event.Type == tasklog.EventFill {
			s.hasFills = true
			break
		}
		s.add(event, fold.AsStored)
	}
	if !s.hasFills {
		return s, reader.err
	}

	s = newSurvey(session)
	s.hasFills = true
	moved := map[uint64]bool{}
	for event, placement := range fold.PlaceFills(reader.events) {
		s.add(event, placement)
		if placement == fold.AsFill {
			moved[event.Seq] = true
		}
	}
	for _, run := range s.runs {
		run.entries = slices.DeleteFunc(run.entries, func(e *entry) bool { return e.unplaced && moved[e.seq] })
	}
	return s, reader.err
}

// add surveys the session's next event, and returns its entry.
func (s *survey) add(event *tasklog.Event, placement fold.Placement) *entry {
	run := s.findOrAddRun(event)
	e := &entry{seq: event.Seq, run: run, task: fold.KeyOfEvent(event), kind: event.Type, stored: event.Time, live: event.Live}
	e.unplaced = placement == fold.Skipped
	isOfChain := placement != fold.AsFill && !event.Type.FromService() && event.Ordinal != 0
	redelivered := isOfChain && event.Ordinal <= run.ordinal
	e.inert = e.unplaced || redelivered
	if isOfChain {
		run.ordinal = max(run.ordinal, event.Ordinal)
	}

	run.fold(e, event, placement)
	if e.holdsFrame() && !e.inert {
		if start := run.describeFileRow(e); start != nil {
			s.addEntry(start)
		}
		e.identity = s.identify(run, event, e.role)
	}
	s.addEntry(e)
	return e
}

func (s *survey) addEntry(e *entry) {
	s.count++
	s.lastSeq = max(s.lastSeq, e.seq)
	e.place.rank = s.count * rankSpacing
	e.run.entries = append(e.run.entries, e)
}

func (s *survey) findOrAddRun(event *tasklog.Event) *surveyedRun {
	if run := s.runByID[event.Run]; run != nil {
		return run
	}
	run := &surveyedRun{
		id:          event.Run,
		input:       event.Run,
		state:       fold.NewSession(s.session),
		livesByTask: map[string][]tasklog.Life{},
		occurrences: map[uint64]int{},
		lastRowAt:   map[string]time.Time{},
	}
	run.state.OnFrame(func(id string, facts source.Facts) {
		run.frameID = id
		run.facts = facts
	})
	if event.Type == tasklog.EventRunOpened {
		var opened stored.Opened
		_ = codec.Unmarshal(event.Data, &opened) // The fold counts an opening that cannot be read.
		for _, id := range opened.Supersedes {
			if earlier := s.runByID[id]; earlier != nil {
				run.input = earlier.input
			}
		}
	}
	s.runs = append(s.runs, run)
	s.runByID[run.id] = run
	return run
}

// fold applies an event to the run's own state, and dates its entry by the run's clock.
func (r *surveyedRun) fold(e *entry, event *tasklog.Event, placement fold.Placement) {
	r.frameID = ""
	r.facts = source.Facts{}
	clockBefore := r.state.Clock(r.id)
	r.state.ApplyPlaced(event, placement)
	e.at = r.state.Clock(r.id)
	if event.Type.FromService() {
		e.role = fromService
		return
	}

	for _, task := range r.state.Changed() {
		lives := r.state.Lives(task)
		if !slices.EqualFunc(lives, r.livesByTask[task], sameStatus) {
			e.changesStatus = true
			r.livesByTask[task] = lives
		}
	}
	// A start or a change of status is dated by a time in its frame even if the clock had passed that already.
	datesStart := slices.ContainsFunc(r.facts.Updates, isDatedStart)
	datesChange := e.changesStatus && !r.facts.At.IsZero()
	e.dated = e.at.After(clockBefore) || datesStart || datesChange
	e.endsTask = slices.ContainsFunc(r.facts.Updates, isEnd)
}

func sameStatus(a, b tasklog.Life) bool { return a.Status == b.Status && a.EndCause == b.EndCause }

func isDatedStart(update source.Update) bool {
	return update.Signal == source.Start && !update.StartedAt.IsZero()
}

func isEnd(update source.Update) bool {
	return update.Signal == source.End || update.Signal == source.Notify
}

// describeFileRow completes the entry of the frame that was just folded, if that comes from one of a session's
// files. If the row tells of a start and also of something later, it returns an entry for that start.
func (r *surveyedRun) describeFileRow(e *entry) (start *entry) {
	if len(r.facts.Updates) == 0 {
		return nil
	}
	update := r.facts.Updates[0]
	isJournalRow := update.Tree != nil && update.Tree.Provisional
	if !isJournalRow && !update.ByTime {
		return nil
	}
	r.isFile = true
	e.needsTask = update.IfKnown
	if update.IfKnown {
		e.tree = update.Tree
	}
	if isJournalRow {
		e.role = journalRow
		e.at = time.Time{}
		e.dated = false
		return nil
	}
	if r.facts.At.IsZero() {
		return nil
	}

	e.role = byOwnTime
	e.at = r.facts.At
	e.dated = true
	previousAt := r.lastRowAt[e.task]
	r.lastRowAt[e.task] = e.at
	if !isDatedStart(update) || !update.StartedAt.Before(e.at) {
		return nil
	}
	// The call that resumes a subagent may be made just before its last life ends, and takes effect after that.
	startedAt := update.StartedAt
	if previousAt.After(startedAt) && !previousAt.After(e.at) {
		startedAt = previousAt
	}
	// A launch is written down when its call returns, by which time the task may have done much.
	if !update.Moved && !e.endsTask {
		e.at = startedAt
		return nil
	}
	if update.Call == "" { // Without a call, the fold would take the row's own start for the next life.
		return nil
	}
	update.Background = update.Background && !update.Moved
	update.Moved = false
	return &entry{seq: e.seq, run: r, task: e.task, role: byOwnTime, stored: e.stored, at: startedAt, dated: true, implied: &update}
}

// identify returns the identity of the frame that a run has just folded.
func (s *survey) identify(run *surveyedRun, event *tasklog.Event, role role) identity {
	key := struct {
		dialect, task, id, input string
		at                       int64
		signal                   source.Signal
		data                     uint64
	}{dialect: event.Dialect, task: event.Task, id: run.frameID}
	switch {
	case run.frameID != "":
	case role == byOwnTime: // Releases may cut a row differently, so it is known by what it says.
		key.at = run.facts.At.UnixNano()
		key.signal = run.facts.Updates[0].Signal
	case role == journalRow || !run.facts.At.IsZero():
		key.data = maphash.Bytes(s.seed, event.Data)
	default: // Two processes may well emit equal frames that have neither id nor time.
		key.data = maphash.Bytes(s.seed, event.Data)
		key.input = run.input
	}
	hash := maphash.Comparable(s.seed, key)
	run.occurrences[hash]++
	return identity{hash: hash, occurrence: run.occurrences[hash]}
}

// seqsOf returns the sequences of those events of a run that keep accepts, in the order of the run's input.
func (s *survey) seqsOf(runID string, keep func(*entry) bool) []uint64 {
	run := s.runByID[runID]
	if run == nil {
		return nil
	}
	var seqs []uint64
	for _, e := range run.entries {
		if e.implied == nil && keep(e) {
			seqs = append(seqs, e.seq)
		}
	}
	return seqs
}
