package index

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// A snapshot is a sheet with the header, a sheet of sessions and runs, and a sheet for each slab of
// rows. It is only a cache. snapshotVersion rises when its form or the meaning of a row changes.
const snapshotVersion = 5

type snapshotHeader struct {
	Version    int
	Generation string
	Revision   uint64
	Checkpoint views.Checkpoint
	// CheckpointRevision is the one field that a checkpoint's JSON leaves out.
	CheckpointRevision uint64

	SessionCount, RunCount, RowCount int
}

// Save writes a snapshot, from which [Index.Load] goes on much sooner than from the stream's start.
func (x *Index) Save(out io.Writer) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	s := saver{sessions: map[*session]int64{}, runs: map[*run]int64{}}
	s.putText(string(codec.MustMarshal(snapshotHeader{
		snapshotVersion, x.Generation.Name, x.revision, x.checkpoint, x.checkpoint.Revision, len(x.sessions), len(x.runs), len(x.byID),
	})))
	err := s.flush(out)
	for _, session := range x.sessions {
		s.session(session)
	}
	for _, run := range x.runs {
		s.run(run)
	}
	err = cmp.Or(err, s.flush(out))

	// In order of time, rows are quick to load into the tree.
	rows := x.byTime.Items()
	for _, r := range x.byID {
		if r.gone {
			rows = append(rows, r)
		}
	}
	for slab := range slices.Chunk(rows, maxSlab) {
		for _, r := range slab {
			s.row(r)
		}
		err = cmp.Or(err, s.flush(out))
	}
	return err
}

var errOtherSnapshot = errors.New("the snapshot is of other views")

// Load fills a new index from a snapshot, provided that the generation's latest checkpoint follows from it.
// If it fails, the index is as it was.
func (x *Index) Load(in io.Reader, latest views.Checkpoint) error {
	var first sheetReader
	var header snapshotHeader
	if err := first.fill(in); err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	if err := codec.Unmarshal([]byte(first.text()), &header); err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	header.Checkpoint.Revision = header.CheckpointRevision
	ofTheseViews := header.Generation == x.Generation.Name && header.Revision <= latest.Revision && latest.Follows(header.Checkpoint.Mark())
	if header.Version != snapshotVersion || !ofTheseViews {
		return errOtherSnapshot
	}
	t := newTable(header.RowCount)
	if err := t.restore(in, &header); err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.table, x.revision, x.checkpoint = t, header.Revision, header.Checkpoint
	return nil
}

func (t *table) restore(in io.Reader, header *snapshotHeader) error {
	s := restorer{table: t}
	if err := s.fill(in); err != nil {
		return err
	}
	for range header.SessionCount {
		s.session()
	}
	for range header.RunCount {
		s.run()
	}

	// Listing rows takes about as long as reading them, so the two go on side by side.
	slabs := make(chan []row, header.RowCount/maxSlab+1)
	var lister sync.WaitGroup
	defer lister.Wait()
	defer close(slabs)
	lister.Go(func() {
		for slab := range slabs {
			for i := range slab {
				if !slab[i].gone {
					t.list(&slab[i])
				}
			}
		}
	})
	for t.changes = make([]change, 0, header.RowCount); len(t.changes) < header.RowCount; {
		if err := s.fill(in); err != nil {
			return err
		}
		slab := make([]row, min(header.RowCount-len(t.changes), maxSlab))
		for i := range slab {
			r := &slab[i]
			s.row(r)
			t.byID[r.id], t.changes = r, append(t.changes, change{r.revision, r})
		}
		slabs <- slab
	}
	slices.SortFunc(t.changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	return nil
}
