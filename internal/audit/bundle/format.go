// Package bundle writes events to a file that can be verified with no server, and imports such
// files. It also holds the live log against its chains. docs/audit.md describes the format.
//
// Everything streams: memory grows with the number of runs, and not with their events.
package bundle

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// The formats of the file. The later one is written only where it is needed, so that the first release
// can read every other bundle.
const (
	plainFormat = 1
	// lossFormat allows damaged and repaired events, and the breaks in chains that the latter account for.
	lossFormat = 2
)

// Header is the first line.
type Header struct {
	Format    int       `json:"tasklog_bundle,omitzero"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// ManifestOnly marks a file that has heads and no events.
	ManifestOnly bool `json:"manifest_only,omitzero"`
}

// Head is where a run's chain ended.
type Head struct {
	eventlog.Run
	// Events is the ordinal of the run's last event, and Chain its chain.
	Events uint64 `json:"events"`
	Chain  string `json:"chain"`
}

// Summary describes a whole file.
type Summary struct {
	Header
	// Digest is "sha256:" and the hash of every byte.
	Digest string
	// Events counts the events in the file, the service's too.
	Events uint64
	Heads  []Head
}

// line is any line, without its sum. Exactly one of its parts is set.
type line struct {
	Header
	Event *event  `json:"event,omitzero"`
	Head  *Head   `json:"head,omitzero"`
	End   *totals `json:"end,omitzero"`
}

// event keeps the bytes of its data, which the chain covers, whether or not JSON would.
type event struct {
	tasklog.Event
	Data  jsontext.Value `json:"data,omitzero"`
	Bytes []byte         `json:"data_base64,omitzero"`
}

type totals struct {
	Runs   int    `json:"runs"`
	Events uint64 `json:"events"`
}

// endingSize is the length of what ending returns.
const endingSize = len(`,"sum":"0123456789abcdef"}` + "\n")

// sums hashes a file as it goes by.
type sums struct{ hash hash.Hash }

func newSums() sums { return sums{sha256.New()} }

// ending takes a line up to its sum, and returns the rest. The sum covers all of the file before
// it, so the first wrong sum is on the first line that is not as it was written.
func (s sums) ending(body []byte) []byte {
	s.hash.Write(body)
	ending := append(hex.AppendEncode([]byte(`,"sum":"`), s.hash.Sum(nil)[:8]), "\"}\n"...)
	s.hash.Write(ending)
	return ending
}

func (s sums) digest() string { return "sha256:" + hex.EncodeToString(s.hash.Sum(nil)) }

// writer writes lines. An error shows when it is flushed, and in each write after it.
type writer struct {
	*bufio.Writer
	sums
}

func newWriter(w io.Writer) writer { return writer{bufio.NewWriterSize(w, 1<<16), newSums()} }

func (w writer) line(l line) error {
	body := bytes.TrimSuffix(codec.MustMarshal(l), []byte("}"))
	_, _ = w.Write(body)
	_, err := w.Write(w.ending(body))
	return err
}

func (w writer) event(e *tasklog.Event) error {
	whole := &event{Event: *e, Bytes: e.Data}
	if shortest, _, err := frames.Take(e.Data); err == nil && bytes.HasPrefix(shortest, []byte("{")) && bytes.Equal(shortest, e.Data) {
		whole.Data, whole.Bytes = shortest, nil
	}
	return w.line(line{Event: whole})
}

// finish writes the manifest and the last line, and sets the digest.
func (w writer) finish(s *Summary) error {
	for i := range s.Heads {
		_ = w.line(line{Head: &s.Heads[i]})
	}
	_ = w.line(line{End: &totals{len(s.Heads), s.Events}})
	s.Digest = w.digest()
	return w.Flush()
}
