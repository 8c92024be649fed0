package bundle

import (
	"errors"
	"fmt"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Flaw is evidence that a bundle or the log is not as it was written. Line, Seq and Run locate it, and
// each is zero where it does not apply.
type Flaw struct {
	// Line is a line of a file, from 1.
	Line int `json:"line,omitzero"`
	// Seq is a sequence of the log.
	Seq  uint64 `json:"seq,omitzero"`
	Run  string `json:"run,omitempty"`
	What string `json:"what"`
}

func (f *Flaw) Error() string {
	var where string
	if f.Line > 0 {
		where += fmt.Sprintf("line %d: ", f.Line)
	}
	if f.Seq > 0 {
		where += fmt.Sprintf("sequence %d: ", f.Seq)
	}
	if f.Run != "" {
		where += "run " + f.Run + ": "
	}
	return where + f.What
}

// Break is a point at which a run's chain skips events. It is a flaw unless a repair accounts for it.
type Break struct {
	Run eventlog.Run
	// Lost holds the ordinals that were skipped.
	Lost stored.Span
	// Seq is the sequence of the event after the break.
	Seq uint64
	// Next is a hash of that event alone. Its chain cannot be checked without the lost event before it,
	// so a repair records this hash instead.
	Next string
}

func (b *Break) Error() string {
	return fmt.Sprintf("event %d is where event %d should be, so events were removed or moved", b.Lost.To+1, b.Lost.From)
}

func (b *Break) flaw() *Flaw { return &Flaw{Seq: b.Seq, Run: b.Run.ID, What: b.Error()} }

func isBreak(err error) bool {
	_, ok := errors.AsType[*Break](err)
	return ok
}

// describeMismatch says how the head that a run's events lead to differs from the one in a manifest.
func describeMismatch(manifest, actual Head) string {
	switch {
	case actual.Events != manifest.Events:
		return fmt.Sprintf("the manifest has run %.16s with %d events, and %d were found", manifest.ID, manifest.Events, actual.Events)
	case actual.Chain != manifest.Chain:
		return fmt.Sprintf("the manifest has another chain for run %.16s", manifest.ID)
	}
	return "the manifest is out of order, or lacks a run"
}
