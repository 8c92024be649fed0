package fold

import (
	"encoding/binary"
	"hash/fnv"
)

// seenPage is how many bytes of hashes make one record. Only the last, open page is ever rewritten.
const seenPage = 256 * 8

// seenFrames is the set of frame ids that a session has folded, as 64-bit hashes.
type seenFrames struct {
	set map[uint64]struct{}
	// open holds the hashes that are in no full page yet.
	open []byte
	// pages counts the full pages, and unsaved holds the last of them until they are saved.
	pages   int
	unsaved [][]byte
}

// add reports whether the id is new.
func (f *seenFrames) add(dialect, id string) bool {
	hash := fnv.New64a()
	hash.Write([]byte(dialect + " " + id))
	sum := hash.Sum64()
	if _, seen := f.set[sum]; seen {
		return false
	}
	f.open = binary.BigEndian.AppendUint64(f.open, sum)
	f.load(f.open[len(f.open)-8:])
	if len(f.open) == seenPage {
		f.unsaved = append(f.unsaved, f.open)
		f.open = nil
		f.pages++
	}
	return true
}

func (f *seenFrames) load(hashes []byte) {
	if f.set == nil {
		f.set = map[uint64]struct{}{}
	}
	for ; len(hashes) >= 8; hashes = hashes[8:] {
		f.set[binary.BigEndian.Uint64(hashes)] = struct{}{}
	}
}
