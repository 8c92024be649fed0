package fold

import (
	"encoding/binary"
	"hash/fnv"
)

const (
	hashSize = 8
	// seenPageSize is the size in bytes of a full page of hashes.
	seenPageSize = 256 * hashSize
)

// seenFrames is the set of frame ids that a session has folded, as 64-bit hashes.
//
// It is saved in pages, so that a save does not grow with the session. A full page is a record of its own
// and is written once. The partial page is part of the session's record.
type seenFrames struct {
	// hashes holds the hashes of all pages.
	hashes map[uint64]struct{}
	// partialPage holds the newest hashes, big-endian. It is always shorter than seenPageSize.
	partialPage []byte
	// fullPages counts the full pages, and unsavedPages holds the last of them until they are saved.
	fullPages    int
	unsavedPages [][]byte
}

// add puts a frame's id in the set, and reports whether it is new within a scope.
func (f *seenFrames) add(scope, id string) bool {
	hash := fnv.New64a()
	hash.Write([]byte(scope + " " + id))
	sum := hash.Sum64()
	if _, seen := f.hashes[sum]; seen {
		return false
	}
	f.insert(sum)
	f.partialPage = binary.BigEndian.AppendUint64(f.partialPage, sum)
	if len(f.partialPage) == seenPageSize {
		f.unsavedPages = append(f.unsavedPages, f.partialPage)
		f.partialPage = nil
		f.fullPages++
	}
	return true
}

// loadPage puts the hashes of a saved page in the set.
func (f *seenFrames) loadPage(page []byte) {
	for len(page) >= hashSize {
		f.insert(binary.BigEndian.Uint64(page))
		page = page[hashSize:]
	}
}

func (f *seenFrames) insert(sum uint64) {
	if f.hashes == nil {
		f.hashes = map[uint64]struct{}{}
	}
	f.hashes[sum] = struct{}{}
}
