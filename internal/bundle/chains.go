package bundle

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/stored"
)

// Flaw is evidence that a bundle or the log is not as it was written.
type Flaw struct {
	// Line is a line of a file, from 1, and Seq a sequence of the log.
	Line int    `json:"line,omitzero"`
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

func runOf(e *tasklog.Event) eventlog.Run { return eventlog.Run{Session: e.Session, ID: e.Run} }

// chains follows the chains of any number of runs. The zero value is ready to use.
type chains struct {
	// heads is in the order of the runs' first events.
	heads []Head
	index map[eventlog.Run]int
}

// head returns where a run's chain has come to, which is nowhere for an unknown run.
func (c *chains) head(run eventlog.Run) Head {
	if i, ok := c.index[run]; ok {
		return c.heads[i]
	}
	return Head{Run: run}
}

// add takes the next event, and says what is wrong with it. The chain goes on from it regardless,
// so that one fault is reported once.
func (c *chains) add(e *tasklog.Event) error {
	if !storable(e) {
		return errors.New("this is not an event: its envelope cannot be read")
	}
	if e.Type.FromService() {
		if e.Chain != eventlog.Chain("", e) {
			return fmt.Errorf("a %s event was changed: it does not match its hash", e.Type)
		}
		return nil
	}
	run := runOf(e)
	before := c.head(run)
	if e.Ordinal <= before.Events {
		return fmt.Errorf("event %d comes after event %d, so it was moved or repeated", e.Ordinal, before.Events)
	}
	if before.Events == 0 {
		if c.index == nil {
			c.index = map[eventlog.Run]int{}
		}
		c.index[run] = len(c.heads)
		c.heads = append(c.heads, before)
	}
	c.heads[c.index[run]] = Head{run, e.Ordinal, e.Chain}
	switch {
	case e.Ordinal > before.Events+1:
		return fmt.Errorf("event %d is where event %d should be, so events were removed or moved", e.Ordinal, before.Events+1)
	case e.Chain != eventlog.Chain(before.Chain, e):
		return fmt.Errorf("event %d was changed: it does not match its chain", e.Ordinal)
	}
	return nil
}

// storable reports whether an event would come back from both a log and a bundle as it went in.
func storable(e *tasklog.Event) bool {
	for _, word := range [...]string{e.ID, string(e.Type), e.Dialect, e.InputDigest} {
		if len(word) > stored.MaxID || word == eventlog.NoWord || strings.ContainsFunc(word, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return false
		}
	}
	for _, id := range [...]string{e.Session, e.Task} {
		if len(id) > stored.MaxID || !utf8.ValidString(id) {
			return false
		}
	}
	return e.Type != "" && e.Session != "" && len(e.Run) == 16 && strings.Trim(e.Run, "0123456789abcdef") == "" &&
		(e.Task == "" || !e.Type.FromService()) &&
		e.Time.UTC().Year() >= 1970 && e.Time.UTC().Year() <= 2200 && e.Time.Equal(e.Time.Truncate(time.Millisecond))
}
