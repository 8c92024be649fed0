package index

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/stored"
	"github.com/tasklog-dev/tasklog/internal/views"
)

// A snapshot is a header, the sessions, the runs and the rows, as gobs in a checksummed stream.
// It is only a cache. snapshotVersion rises when its form or the meaning of a row changes.
const snapshotVersion = 1

type snapshotHeader struct {
	Version              int
	Generation           string
	Revision             uint64
	Checkpoint           views.Checkpoint
	Sessions, Runs, Rows int
}

type savedSession struct {
	ID      string
	Current []uint64
}

type savedRun struct {
	ID               string
	Session          int
	Revision, Events uint64
	Status           tasklog.RunStatus
	Source           tasklog.Source
	Labels           map[string]string
	SessionIDs       []string
	Since, Recorded  int64
	Unreadable       int
}

type savedRow struct {
	ID, Revision, Born                     uint64
	Since, LastEvent, Tokens               int64
	Session                                int
	Runs                                   []int
	Endings                                []savedEnding
	Names, Text, Parent                    string
	Status, Kind, Source                   uint8
	Hidden, Hearsay, Orphaned, Gone, Lived bool
	Held                                   stored.Held
	Lasted                                 lasted
	Model, Workflow                        string
	Shares                                 []savedShare
}

type savedEnding struct {
	Seq    uint64
	Life   uint32
	Status uint8
}

type savedShare struct {
	Model          string
	Tokens         int64
	Agents, Failed uint32
}

// Save writes a snapshot, from which [Index.Load] goes on much sooner than from the stream's start.
func (x *Index) Save(w io.Writer) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	packed := s2.NewWriter(w)
	out := gob.NewEncoder(packed)
	err := out.Encode(snapshotHeader{snapshotVersion, x.Generation.Name, x.revision, x.checkpoint, len(x.sessions), len(x.runs), len(x.byID)})
	sessions, runs := make(map[*session]int, len(x.sessions)), make(map[*run]int, len(x.runs))
	for _, s := range x.sessions {
		sessions[s], err = len(sessions), cmp.Or(err, out.Encode(savedSession{s.id, s.current}))
	}
	for _, r := range x.runs {
		runs[r], err = len(runs), cmp.Or(err, out.Encode(savedRun{
			r.id, sessions[r.session], r.revision, r.events, r.status, r.source, r.labels, r.sessionIDs, r.since, r.recorded, r.unreadable,
		}))
	}
	// In order of time, rows are quick to load into the tree.
	x.byTime.Scan(func(r *row) bool {
		err = cmp.Or(err, out.Encode(r.saved(sessions, runs)))
		return err == nil
	})
	for _, r := range x.byID {
		if r.gone {
			err = cmp.Or(err, out.Encode(r.saved(sessions, runs)))
		}
	}
	return cmp.Or(err, packed.Close())
}

func (r *row) saved(sessions map[*session]int, runs map[*run]int) *savedRow {
	s := &savedRow{
		ID: r.id, Revision: r.revision, Born: r.born, Since: r.since, LastEvent: r.lastEvent, Tokens: r.tokens,
		Session: sessions[r.session], Names: r.names, Text: r.text, Parent: r.parent,
		Status: r.class.status, Kind: r.class.kind, Source: r.class.source, Hidden: r.class.hidden,
		Hearsay: r.hearsay, Orphaned: r.orphaned, Gone: r.gone, Lived: r.relived, Held: r.held, Lasted: r.lasted,
	}
	for _, run := range r.runs {
		if number, known := runs[run]; known {
			s.Runs = append(s.Runs, number)
		}
	}
	for _, e := range r.endings {
		s.Endings = append(s.Endings, savedEnding{e.seq, e.life, e.status})
	}
	if r.work != nil {
		s.Model, s.Workflow = r.work.model, r.work.workflow
		for _, share := range r.work.shares {
			s.Shares = append(s.Shares, savedShare{share.model, share.tokens, share.agents, share.failed})
		}
	}
	return s
}

var errOtherSnapshot = errors.New("the snapshot is of other views")

// Load fills a new index from a snapshot. The generation's stream must have reached lastSeq.
// If it fails, the index is as it was.
func (x *Index) Load(r io.Reader, lastSeq uint64) error {
	in := gob.NewDecoder(bufio.NewReader(s2.NewReader(r)))
	var header snapshotHeader
	if err := in.Decode(&header); err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	if header.Version != snapshotVersion || header.Generation != x.Generation.Name || header.Revision > lastSeq {
		return errOtherSnapshot
	}
	t := newTable(header.Rows)
	var sessions []*session
	var runs []*run
	err := cmp.Or(
		decodeEach(in, header.Sessions, func(s *savedSession) {
			sessions = append(sessions, t.session(s.ID))
			sessions[len(sessions)-1].current = s.Current
		}),
		decodeEach(in, header.Runs, func(s *savedRun) {
			r := &run{s.ID, sessions[s.Session], s.Revision, s.Status, s.Source, s.Labels, s.SessionIDs, s.Since, s.Recorded, s.Events, s.Unreadable}
			runs, t.runs[r.id] = append(runs, r), r
		}),
		decodeEach(in, header.Rows, func(s *savedRow) { t.restore(s, sessions, runs) }),
	)
	if err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	slices.SortFunc(t.changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	x.mu.Lock()
	defer x.mu.Unlock()
	x.table, x.revision, x.checkpoint = t, header.Revision, header.Checkpoint
	return nil
}

func decodeEach[T any](in *gob.Decoder, count int, take func(*T)) error {
	var value, zero T
	for range count {
		value = zero
		if err := in.Decode(&value); err != nil {
			return err
		}
		take(&value)
	}
	return nil
}

func (t *table) restore(s *savedRow, sessions []*session, runs []*run) {
	r := &row{
		id: s.ID, revision: s.Revision, born: s.Born, since: s.Since, lastEvent: s.LastEvent, tokens: s.Tokens,
		session: sessions[s.Session], endings: make([]ending, len(s.Endings)), names: s.Names, text: s.Text, parent: s.Parent,
		class:   class{status: s.Status, kind: s.Kind, source: s.Source, hidden: s.Hidden},
		hearsay: s.Hearsay, orphaned: s.Orphaned, gone: true, relived: s.Lived, held: s.Held, lasted: s.Lasted,
		runs: make([]*run, len(s.Runs)), work: t.workBy(s.Model),
	}
	for i, number := range s.Runs {
		r.runs[i] = runs[number]
	}
	for i, e := range s.Endings {
		r.endings[i] = ending{e.Seq, e.Life, e.Status}
	}
	if s.Workflow != "" || s.Shares != nil {
		r.work = &work{model: s.Model, workflow: s.Workflow}
	}
	for _, saved := range s.Shares {
		r.work.shares = append(r.work.shares, share{saved.Model, saved.Tokens, saved.Agents, saved.Failed})
	}
	t.byID[r.id], t.changes = r, append(t.changes, change{r.revision, r})
	if !s.Gone {
		t.list(r)
	}
}
