package index

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/views"
)

// A snapshot is a header and then the rows in sheets, as gobs in a checksummed stream.
// It is only a cache. snapshotVersion rises when its form or the meaning of a row changes.
const snapshotVersion = 2

type snapshotHeader struct {
	Version    int
	Generation string
	Revision   uint64
	Checkpoint views.Checkpoint
	Sessions   []savedSession
	Runs       []savedRun
	Rows       int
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

// Save writes a snapshot, from which [Index.Load] goes on much sooner than from the stream's start.
func (x *Index) Save(w io.Writer) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	header := snapshotHeader{Version: snapshotVersion, Generation: x.Generation.Name, Revision: x.revision, Checkpoint: x.checkpoint, Rows: len(x.byID)}
	sessions, runs := make(map[*session]int, len(x.sessions)), make(map[*run]int, len(x.runs))
	for _, s := range x.sessions {
		sessions[s], header.Sessions = len(sessions), append(header.Sessions, savedSession{s.id, s.current})
	}
	for _, r := range x.runs {
		runs[r], header.Runs = len(runs), append(header.Runs, savedRun{
			r.id, sessions[r.session], r.revision, r.events, r.status, r.source, r.labels, r.sessionIDs, r.since, r.recorded, r.unreadable,
		})
	}
	// In order of time, rows are quick to load into the tree.
	rows := x.byTime.Items()
	for _, r := range x.byID {
		if r.gone {
			rows = append(rows, r)
		}
	}

	checked := s2.NewWriter(w, s2.WriterUncompressed())
	out := gob.NewEncoder(checked)
	err := out.Encode(header)
	for some := range slices.Chunk(rows, rowsPerSheet) {
		err = cmp.Or(err, out.Encode(newSheet(some, sessions, runs)))
	}
	return cmp.Or(err, checked.Close())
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
	sessions, runs := t.restoreRuns(&header)

	// Listing rows takes about as long as reading them, so the two go on side by side.
	sheets := make(chan []row, 2)
	var lister sync.WaitGroup
	lister.Go(func() {
		for rows := range sheets {
			for i := range rows {
				r := &rows[i]
				if t.byID[r.id] = r; !r.gone {
					t.list(r)
				}
			}
		}
	})
	var err error
	var next sheet
	for t.changes = make([]change, 0, header.Rows); len(t.changes) < header.Rows; {
		next = sheet{Numbers: next.Numbers}
		if err = in.Decode(&next); err != nil {
			break
		}
		rows := next.rows(t, sessions, runs)
		for i := range rows {
			t.changes = append(t.changes, change{rows[i].revision, &rows[i]})
		}
		sheets <- rows
	}
	close(sheets)
	slices.SortFunc(t.changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	if lister.Wait(); err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.table, x.revision, x.checkpoint = t, header.Revision, header.Checkpoint
	return nil
}

// restoreRuns returns the sessions and the runs in the order in which sheets number them.
func (t *table) restoreRuns(header *snapshotHeader) (sessions []*session, runs []*run) {
	t.sessions, t.runs = make(map[string]*session, len(header.Sessions)), make(map[string]*run, len(header.Runs))
	for _, saved := range header.Sessions {
		s := &session{saved.ID, saved.Current}
		sessions, t.sessions[s.id] = append(sessions, s), s
	}
	for _, s := range header.Runs {
		r := &run{s.ID, sessions[s.Session], s.Revision, s.Status, s.Source, s.Labels, s.SessionIDs, s.Since, s.Recorded, s.Events, s.Unreadable}
		runs, t.runs[r.id] = append(runs, r), r
	}
	return sessions, runs
}
