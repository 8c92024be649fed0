package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Magic is how every bundle starts.
const Magic = `{"tasklog_bundle":`

// The versions of the file format. The later one is written only where it is needed, so that the first
// release can read all other bundles.
const (
	plainFormat = 1
	// lossFormat allows damaged and repaired events, and the breaks in chains that the latter account for.
	lossFormat = 2
)

// Header is the first line of a bundle.
type Header struct {
	Format    int       `json:"tasklog_bundle,omitzero"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// ManifestOnly marks a file that has heads and no events.
	ManifestOnly bool `json:"manifest_only,omitzero"`
}

// Head is the end of a run's chain.
type Head struct {
	eventlog.Run
	// Events is the ordinal of the run's last event.
	Events uint64 `json:"events"`
	// Chain is the chain hash of that event.
	Chain string `json:"chain"`
}

// Summary describes a whole file.
type Summary struct {
	Header
	// Digest is "sha256:" followed by the hash of the whole file.
	Digest string
	// Events counts the events in the file, including those of the service.
	Events uint64
	// Heads is the manifest, in the order of the runs' first events.
	Heads []Head
}

// line is any line of a bundle, without its sum. Exactly one of its parts is set. A file has the header,
// the events, the heads and the end, in that order.
type line struct {
	Header
	Event *encodedEvent `json:"event,omitzero"`
	Head  *Head         `json:"head,omitzero"`
	End   *totals       `json:"end,omitzero"`
}

// encodedEvent is an event in a form that preserves the exact bytes of its data, which the chain covers.
type encodedEvent struct {
	tasklog.Event
	// Data holds data that JSON carries unchanged, and Bytes any other. At most one of them is set.
	Data  jsontext.Value `json:"data,omitzero"`
	Bytes []byte         `json:"data_base64,omitzero"`
}

// decode returns the event with its data restored.
func (e *encodedEvent) decode() *tasklog.Event {
	event := &e.Event
	event.Data = []byte(e.Data)
	if event.Data == nil {
		event.Data = e.Bytes
	}
	return event
}

// totals is the last line of a bundle.
type totals struct {
	Runs   int    `json:"runs"`
	Events uint64 `json:"events"`
}

// sumSuffixSize is the length of what [fileHash.addLine] returns.
const sumSuffixSize = len(`,"sum":"0123456789abcdef"}` + "\n")

// fileHash hashes a file line by line, as it is written or read.
type fileHash struct{ hash hash.Hash }

func newFileHash() fileHash { return fileHash{hash: sha256.New()} }

// addLine takes a line up to its sum, and returns the suffix that must follow: the sum, the closing brace
// and the line end. The sum covers all of the file before it, so the first wrong sum is on the first line
// that is not as it was written.
func (h fileHash) addLine(body []byte) (suffix []byte) {
	h.hash.Write(body)
	suffix = hex.AppendEncode([]byte(`,"sum":"`), h.hash.Sum(nil)[:8])
	suffix = append(suffix, "\"}\n"...)
	h.hash.Write(suffix)
	return suffix
}

func (h fileHash) digest() string { return "sha256:" + hex.EncodeToString(h.hash.Sum(nil)) }
