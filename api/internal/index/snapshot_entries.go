package index

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// These types are the table's entries as gob can encode them: with exported fields, and with numbers in place of
// pointers. A number is an index into a list of savedSessions.

type savedSessions struct {
	// Sources is in the order of their codes.
	Sources  []tasklog.Source
	Sessions []savedSession
	Runs     []savedRun
}

type savedSession struct {
	ID      string
	Current []uint64
}

type savedRun struct {
	ID, AgentVersion                          string
	Folder, Commit, Branch, User              string
	Session                                   int
	Revision, Events                          uint64
	Since, Recorded                           int64
	Status                                    tasklog.RunStatus
	Source                                    sourceCode
	Labels                                    map[string]string
	OtherSessionIDs                           map[string]uint64
	Unreadable, NotUnderstood, Gaps, LostRuns int
	// Cost is JSON, because gob would turn a pointer to 0 into nil.
	Cost []byte
}

// savedRow leaves out the row's links to other rows, which attaching it makes again.
type savedRow struct {
	ID, Revision, FirstSeq                               uint64
	Since, LastEvent, Tokens                             int64
	Session                                              int
	Runs                                                 []int
	Attribution                                          *savedAttribution
	Data                                                 string
	TextOffset, TitleOffset, EndingsOffset, AlertsOffset uint32
	Source                                               sourceCode
	Duration                                             optionalMillis
	Status, Kind                                         code
	PastStatuses                                         stored.StatusSet
	CopyRank                                             copyRank
	Hidden, OnlyEndSeen, Removed, Resumed                bool
}

type savedAttribution struct {
	Model, Workflow string
	Shares          []savedShare
	Spent           *tasklog.Spent
	SpentByModel    map[string]tasklog.Spent
}

type savedShare struct {
	Model                string
	Tokens               int64
	Agents, FailedAgents uint32
}

// entryNumbers holds the numbers of the sessions and runs that have been saved.
type entryNumbers struct {
	sessions map[*session]int
	runs     map[*run]int
}

// saveSessions returns all that rows refer to.
func (t *table) saveSessions() (savedSessions, entryNumbers) {
	var saved savedSessions
	numbers := entryNumbers{sessions: make(map[*session]int, len(t.sessions)), runs: make(map[*run]int, len(t.runs))}
	for _, source := range t.sources.entries {
		saved.Sources = append(saved.Sources, source.name)
	}
	for _, s := range t.sessions {
		numbers.sessions[s] = len(saved.Sessions)
		saved.Sessions = append(saved.Sessions, savedSession{ID: s.id, Current: s.current})
	}
	for _, r := range t.runs {
		numbers.runs[r] = len(saved.Runs)
		saved.Runs = append(saved.Runs, numbers.saveRun(r))
	}
	return saved, numbers
}

func (n entryNumbers) saveRun(r *run) savedRun {
	saved := savedRun{
		ID: r.id, AgentVersion: r.agentVersion,
		Folder: r.origin.folder, Commit: r.origin.commit, Branch: r.origin.branch, User: r.origin.user,
		Session: n.sessions[r.session], Revision: r.revision, Events: r.events, Since: r.since, Recorded: r.recorded,
		Status: r.status, Source: r.source, Labels: r.labels, OtherSessionIDs: r.otherSessionIDs,
		Unreadable: r.unreadable, NotUnderstood: r.notUnderstood, Gaps: r.gaps, LostRuns: r.lostRuns,
	}
	if r.cost != nil {
		saved.Cost = codec.MustMarshal(r.cost)
	}
	return saved
}

func (n entryNumbers) saveRow(r *row) savedRow {
	saved := savedRow{
		ID: r.id, Revision: r.revision, FirstSeq: r.firstSeq, Since: r.since, LastEvent: r.lastEvent, Tokens: r.tokens,
		Session: n.sessions[r.session], Attribution: saveAttribution(r.attribution), Data: r.data,
		TextOffset: r.textOffset, TitleOffset: r.titleOffset, EndingsOffset: r.endingsOffset, AlertsOffset: r.alertsOffset,
		Source: r.source, Duration: r.duration, Status: r.class.status, Kind: r.class.kind,
		PastStatuses: r.pastStatuses, CopyRank: r.copyRank,
		Hidden: r.class.hidden, OnlyEndSeen: r.onlyEndSeen, Removed: r.removed, Resumed: r.resumed,
	}
	for _, run := range r.runs.all {
		// A run has no number if it has been pruned ahead of its tasks.
		if number, isSaved := n.runs[run]; isSaved {
			saved.Runs = append(saved.Runs, number)
		}
	}
	return saved
}

func saveAttribution(a *attribution) *savedAttribution {
	if a == nil {
		return nil
	}
	saved := &savedAttribution{Model: a.model, Workflow: a.workflow, Spent: a.spent, SpentByModel: a.spentByModel}
	for _, share := range a.shares {
		saved.Shares = append(saved.Shares, savedShare{
			Model: share.model, Tokens: share.tokens, Agents: share.agents, FailedAgents: share.failedAgents,
		})
	}
	return saved
}

// tableLoader adds saved entries to a new table.
type tableLoader struct {
	*table
	sessionByNumber []*session
	runByNumber     []*run
}

func (l *tableLoader) addSessions(saved *savedSessions) error {
	for _, name := range saved.Sources {
		l.sources.ensure(name)
	}
	for _, s := range saved.Sessions {
		added := l.ensureSession(s.ID)
		added.current = s.Current
		l.sessionByNumber = append(l.sessionByNumber, added)
	}
	for i := range saved.Runs {
		if err := l.addRun(&saved.Runs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *tableLoader) addRun(saved *savedRun) error {
	r := &run{
		id: saved.ID, agentVersion: internName(saved.AgentVersion),
		origin:  origin{folder: saved.Folder, commit: saved.Commit, branch: saved.Branch, user: saved.User}.shared(),
		session: l.sessionByNumber[saved.Session], revision: saved.Revision, events: saved.Events,
		since: saved.Since, recorded: saved.Recorded,
		status: saved.Status, source: saved.Source, labels: saved.Labels, otherSessionIDs: saved.OtherSessionIDs,
		unreadable: saved.Unreadable, notUnderstood: saved.NotUnderstood, gaps: saved.Gaps, lostRuns: saved.LostRuns,
	}
	if saved.Cost != nil {
		if err := codec.Unmarshal(saved.Cost, &r.cost); err != nil {
			return err
		}
	}
	l.runByNumber = append(l.runByNumber, r)
	l.attachRun(r)
	return nil
}

// addRows leaves the table's changes unsorted.
func (l *tableLoader) addRows(slab []savedRow) {
	rows := make([]row, len(slab))
	var runs []*run
	for i := range slab {
		saved := &slab[i]
		runs = runs[:0]
		for _, number := range saved.Runs {
			runs = append(runs, l.runByNumber[number])
		}
		r := &rows[i]
		*r = row{
			id: saved.ID, revision: saved.Revision, firstSeq: saved.FirstSeq,
			since: saved.Since, lastEvent: saved.LastEvent, tokens: saved.Tokens,
			session: l.sessionByNumber[saved.Session], runs: runSetOf(runs), attribution: l.loadAttribution(saved.Attribution),
			packed: packed{
				data: saved.Data, textOffset: saved.TextOffset, titleOffset: saved.TitleOffset,
				endingsOffset: saved.EndingsOffset, alertsOffset: saved.AlertsOffset,
			},
			source: saved.Source, duration: saved.Duration,
			class:        class{status: saved.Status, kind: saved.Kind, hidden: saved.Hidden},
			pastStatuses: saved.PastStatuses, copyRank: saved.CopyRank,
			onlyEndSeen: saved.OnlyEndSeen, removed: saved.Removed, resumed: saved.Resumed,
		}
		l.changes = append(l.changes, change{revision: r.revision, row: r})
	}
	// These loops wait for memory, and the shorter they are, the more of their waits overlap.
	for i := range rows {
		l.byID[rows[i].id] = &rows[i]
	}
	for i := range rows {
		if !rows[i].removed {
			l.attach(&rows[i])
		}
	}
}

func (l *tableLoader) loadAttribution(saved *savedAttribution) *attribution {
	if saved == nil {
		return nil
	}
	isShared := saved.Workflow == "" && saved.Shares == nil && saved.Spent == nil
	if isShared {
		return l.modelAttribution(saved.Model)
	}
	loaded := &attribution{
		model: internName(saved.Model), workflow: internName(saved.Workflow),
		spent: saved.Spent, spentByModel: saved.SpentByModel,
	}
	for _, share := range saved.Shares {
		loaded.shares = append(loaded.shares, modelShare{
			model: internName(share.Model), tokens: share.Tokens, agents: share.Agents, failedAgents: share.FailedAgents,
		})
	}
	return loaded
}
