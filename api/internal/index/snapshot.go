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

// A snapshot is a sequence of blocks: one with the snapshotHeader as JSON, one with the sources, the sessions
// and the runs, and one for every maxSlabRows rows. It is only a cache, so one that cannot be used is ignored.

// snapshotVersion must rise whenever the format or the meaning of a row changes.
const snapshotVersion = 7

// snapshotHeader has no JSON tags, so the names of its fields are part of the format.
type snapshotHeader struct {
	Version    int
	Generation string
	Revision   uint64
	Checkpoint views.Checkpoint
	// CheckpointRevision is the one field that a checkpoint's JSON leaves out.
	CheckpointRevision uint64

	SessionCount, RunCount, RowCount int
}

// Save writes a snapshot. [Index.Load] reads it much faster than [Index.Follow] reads the whole stream.
func (x *Index) Save(out io.Writer) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	header := snapshotHeader{
		Version:            snapshotVersion,
		Generation:         x.Generation.Name,
		Revision:           x.revision,
		Checkpoint:         x.checkpoint,
		CheckpointRevision: x.checkpoint.Revision,
		SessionCount:       len(x.sessions),
		RunCount:           len(x.runs),
		RowCount:           len(x.byID),
	}
	var block blockWriter
	block.writeString(string(codec.MustMarshal(header)))
	if err := block.flush(out); err != nil {
		return err
	}
	return writeTable(out, x.table)
}

// writeTable writes the blocks that follow the header.
func writeTable(out io.Writer, t *table) error {
	writer := entryWriter{sessionNumbers: map[*session]int64{}, runNumbers: map[*run]int64{}}
	writer.writeSources(&t.sources)
	for _, session := range t.sessions {
		writer.writeSession(session)
	}
	for _, run := range t.runs {
		writer.writeRun(run)
	}
	if err := writer.flush(out); err != nil {
		return err
	}

	// Rows in order of time load into the tree fastest. The tombstones follow them.
	rows := t.byTime.Items()
	for _, r := range t.byID {
		if r.removed {
			rows = append(rows, r)
		}
	}
	for slab := range slices.Chunk(rows, maxSlabRows) {
		for _, r := range slab {
			writer.writeRow(r)
		}
		if err := writer.flush(out); err != nil {
			return err
		}
	}
	return nil
}

var errSnapshotMismatch = errors.New("the snapshot has another format, or does not match the views that serve")

// Load fills a new index from a snapshot, provided that the generation's latest checkpoint follows from it.
// If it fails, the index is unchanged.
func (x *Index) Load(in io.Reader, latest views.Checkpoint) error {
	header, err := readSnapshotHeader(in)
	if err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	isSameGeneration := header.Generation == x.Generation.Name
	isSameHistory := header.Revision <= latest.Revision && latest.Follows(header.Checkpoint.Mark())
	if header.Version != snapshotVersion || !isSameGeneration || !isSameHistory {
		return errSnapshotMismatch
	}
	loaded, err := readTable(in, header)
	if err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.table = loaded
	x.revision = header.Revision
	x.checkpoint = header.Checkpoint
	return nil
}

func readSnapshotHeader(in io.Reader) (*snapshotHeader, error) {
	var block blockReader
	if err := block.nextBlock(in); err != nil {
		return nil, err
	}
	var header snapshotHeader
	if err := codec.Unmarshal([]byte(block.readString()), &header); err != nil {
		return nil, err
	}
	header.Checkpoint.Revision = header.CheckpointRevision
	return &header, nil
}

// readTable reads the blocks that follow the header.
func readTable(in io.Reader, header *snapshotHeader) (*table, error) {
	reader := entryReader{table: newTable(header.RowCount)}
	if err := reader.nextBlock(in); err != nil {
		return nil, err
	}
	reader.readSources()
	for range header.SessionCount {
		reader.readSession()
	}
	for range header.RunCount {
		reader.readRun()
	}

	// Attaching rows takes about as long as reading them, so the two run in parallel. They need no lock,
	// because they write different fields of the table, and a slab is handed over once it has been read.
	slabs := make(chan []row, header.RowCount/maxSlabRows+1)
	var attaching sync.WaitGroup
	attaching.Go(func() { reader.table.attachSlabs(slabs) })
	err := reader.readSlabs(in, header.RowCount, slabs)
	close(slabs)
	attaching.Wait()
	if err != nil {
		return nil, err
	}
	return reader.table, nil
}

// readSlabs reads every row into the table's byID and changes, and sends each slab of rows on.
func (r *entryReader) readSlabs(in io.Reader, rowCount int, slabs chan<- []row) error {
	changes := make([]change, 0, rowCount)
	for len(changes) < rowCount {
		if err := r.nextBlock(in); err != nil {
			return err
		}
		slab := make([]row, min(rowCount-len(changes), maxSlabRows))
		for i := range slab {
			entry := &slab[i]
			r.readRow(entry)
			r.table.byID[entry.id] = entry
			changes = append(changes, change{revision: entry.revision, row: entry})
		}
		slabs <- slab
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	r.table.changes = changes
	return nil
}

// attachSlabs attaches every row that is not a tombstone, until the channel is closed.
func (t *table) attachSlabs(slabs <-chan []row) {
	for slab := range slabs {
		for i := range slab {
			if !slab[i].removed {
				t.attach(&slab[i])
			}
		}
	}
}
