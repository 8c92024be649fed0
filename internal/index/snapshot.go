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

	"github.com/tasklog-dev/tasklog/internal/views"
)

// A snapshot is a checksummed stream of a header, a sheet of sessions and runs, and a sheet for each
// slab of rows. It is only a cache. snapshotVersion rises when its form or the meaning of a row changes.
const snapshotVersion = 4

type snapshotHeader struct {
	Version    int
	Generation string
	Revision   uint64
	Checkpoint views.Checkpoint

	SessionCount, RunCount, RowCount int
}

// Save writes a snapshot, from which [Index.Load] goes on much sooner than from the stream's start.
func (x *Index) Save(w io.Writer) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	out := s2.NewWriter(w, s2.WriterUncompressed())
	err := gob.NewEncoder(out).Encode(snapshotHeader{
		snapshotVersion, x.Generation.Name, x.revision, x.checkpoint, len(x.sessions), len(x.runs), len(x.byID),
	})
	s := saver{sessions: map[*session]int64{}, runs: map[*run]int64{}}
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
	return cmp.Or(err, out.Close())
}

var errOtherSnapshot = errors.New("the snapshot is of other views")

// Load fills a new index from a snapshot. The generation's stream must have reached lastSeq.
// If it fails, the index is as it was.
func (x *Index) Load(r io.Reader, lastSeq uint64) error {
	in := bufio.NewReader(s2.NewReader(r)) // from such a reader, gob takes no more than is its own
	var header snapshotHeader
	if err := gob.NewDecoder(in).Decode(&header); err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	if header.Version != snapshotVersion || header.Generation != x.Generation.Name || header.Revision > lastSeq {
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
