package index

import (
	"archive/zip"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// A snapshot is an uncompressed zip archive, which gives each member a checksum. A member is one gob value: the
// header, the sessions with their runs, or a slab of rows. It is only a cache, so one that cannot be used is ignored.

// snapshotVersion must rise whenever a saved field is added or changes its meaning.
const snapshotVersion = 8

const (
	headerMember   = "header"
	sessionsMember = "sessions"
)

func slabMember(firstRow int) string { return fmt.Sprint("rows-", firstRow) }

type snapshotHeader struct {
	Version    int
	Generation string
	// Checkpoint is the last message of the stream that the snapshot holds.
	Checkpoint views.Checkpoint
	Rows       int
}

// ErrMidCommit means that the index holds only a part of a commit. A restore could undo that part without
// undoing any checkpoint, so such a state is not saved.
var ErrMidCommit = errors.New("the index is in the middle of a commit")

// Save writes a snapshot. [Index.Load] reads it much faster than [Index.Follow] reads the whole stream.
// Queries go on meanwhile, provided that Follow is not waiting to apply a message.
func (x *Index) Save(out io.Writer) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.revision != x.checkpoint.Revision {
		return ErrMidCommit
	}
	archive := zip.NewWriter(out)
	header := snapshotHeader{Version: snapshotVersion, Generation: x.Generation.Name, Checkpoint: x.checkpoint, Rows: len(x.byID)}
	if err := writeMember(archive, headerMember, header); err != nil {
		return err
	}
	sessions, numbers := x.saveSessions()
	if err := writeMember(archive, sessionsMember, sessions); err != nil {
		return err
	}

	// Rows in order of time load into the trees fastest. The tombstones follow them.
	rows := x.byTime.Items()
	for _, r := range x.byID {
		if r.removed {
			rows = append(rows, r)
		}
	}
	var slab []savedRow
	for first := 0; first < len(rows); first += maxSlabRows {
		slab = slab[:0]
		for _, r := range rows[first:min(first+maxSlabRows, len(rows))] {
			slab = append(slab, numbers.saveRow(r))
		}
		if err := writeMember(archive, slabMember(first), slab); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeMember[T any](archive *zip.Writer, name string, value T) error {
	member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err != nil {
		return err
	}
	return gob.NewEncoder(member).Encode(value)
}

// readMember decodes a member, and verifies its checksum. If it fails, value may hold anything.
func readMember[T any](archive *zip.Reader, name string, value *T) error {
	member, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer member.Close()
	decodeErr := gob.NewDecoder(member).Decode(value)
	// The checksum is compared once the member has been read to its end.
	_, readErr := io.Copy(io.Discard, member)
	if err := cmp.Or(readErr, decodeErr); err != nil {
		return fmt.Errorf("read the snapshot's %s: %w", name, err)
	}
	return nil
}

var errSnapshotMismatch = errors.New("the snapshot has another format, or does not match the views that serve")

// Load fills a new index from a snapshot, provided that the generation's latest checkpoint follows from it.
// If it fails, the index is unchanged.
func (x *Index) Load(archive *zip.Reader, latest views.Checkpoint) error {
	var header snapshotHeader
	if err := readMember(archive, headerMember, &header); err != nil {
		return err
	}
	isSameHistory := header.Generation == x.Generation.Name && latest.Follows(header.Checkpoint.Mark())
	if header.Version != snapshotVersion || !isSameHistory {
		return errSnapshotMismatch
	}
	loaded, err := readTable(archive, header.Rows)
	if err != nil {
		return err
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.table = loaded
	x.revision = header.Checkpoint.Revision
	x.checkpoint = header.Checkpoint
	return nil
}

// readTable reads the members that follow the header.
func readTable(archive *zip.Reader, rowCount int) (*table, error) {
	// Decoding takes about as long as the rest, so it runs a few slabs ahead.
	const slabsAhead = 4
	slabs := make(chan []savedRow, slabsAhead)
	var decoding errgroup.Group
	decoding.Go(func() error {
		defer close(slabs)
		// Besides those in the channel, one slab is being decoded and one is being added.
		var buffers [slabsAhead + 2][]savedRow
		for first := 0; first < rowCount; first += maxSlabRows {
			slab := &buffers[first/maxSlabRows%len(buffers)]
			clear(*slab) // gob does not set the fields that are zero.
			if err := readMember(archive, slabMember(first), slab); err != nil {
				return err
			}
			slabs <- *slab
		}
		return nil
	})

	loader := tableLoader{table: newTable(rowCount)}
	var sessions savedSessions
	err := readMember(archive, sessionsMember, &sessions)
	if err == nil {
		err = loader.addSessions(&sessions)
	}
	for slab := range slabs {
		if err == nil {
			loader.addRows(slab)
		}
	}
	slices.SortFunc(loader.changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	return loader.table, cmp.Or(err, decoding.Wait())
}
