package bundle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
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

// chains follows the chains of any number of runs. The zero value is ready to use.
type chains struct {
	// heads is in the order of the runs' first events.
	heads []Head
	index map[eventlog.Run]int
	// breaks holds, by run, the breaks that no repaired event has accounted for yet.
	breaks map[eventlog.Run][]*Break
}

// Break is a place where a run's chain passes over events. It is a flaw unless a repair accounts for it.
type Break struct {
	Run  eventlog.Run
	Lost stored.Span
	// Seq is the sequence of the event after the break, and Next a hash of it.
	Seq  uint64
	Next string
}

func (b *Break) Error() string {
	return fmt.Sprintf("event %d is where event %d should be, so events were removed or moved", b.Lost.To+1, b.Lost.From)
}

func (b *Break) flaw() *Flaw { return &Flaw{Seq: b.Seq, Run: b.Run.ID, What: b.Error()} }

// firstBreak returns a break that is not accounted for, or nil.
func (c *chains) firstBreak() *Break {
	for i := 0; len(c.breaks) > 0 && i < len(c.heads); i++ {
		if open := c.breaks[c.heads[i].Run]; open != nil {
			return open[0]
		}
	}
	return nil
}

func (c *chains) addBreak(e *tasklog.Event, after uint64) *Break {
	b := &Break{Run: eventlog.RunOf(e), Lost: stored.Span{From: after + 1, To: e.Ordinal - 1}, Seq: e.Seq, Next: eventlog.Chain("", e)}
	if c.breaks == nil {
		c.breaks = map[eventlog.Run][]*Break{}
	}
	c.breaks[b.Run] = append(c.breaks[b.Run], b)
	return b
}

// addRepair accounts for the break that a repaired event names.
func (c *chains) addRepair(e *tasklog.Event) error {
	var repaired stored.Repaired
	_ = codec.Unmarshal(e.Data, &repaired) // one that cannot be read names no break
	run := eventlog.RunOf(e)
	i := slices.IndexFunc(c.breaks[run], func(b *Break) bool { return b.Lost == repaired.Lost })
	if i < 0 {
		return nil
	}
	next := c.breaks[run][i].Next
	c.breaks[run] = slices.Delete(c.breaks[run], i, i+1)
	if len(c.breaks[run]) == 0 {
		delete(c.breaks, run)
	}
	if next != repaired.Next {
		return fmt.Errorf("event %d was changed: it does not match the hash that a repair took of it", repaired.Lost.To+1)
	}
	return nil
}

// head returns where a run's chain has come to, which is nowhere for an unknown run.
func (c *chains) head(run eventlog.Run) Head {
	if i, ok := c.index[run]; ok {
		return c.heads[i]
	}
	return Head{Run: run}
}

// add takes the next event, and says what is wrong with it. The chain goes on from it regardless,
// so that one fault is reported once. A [*Break] may yet be accounted for by a later event.
func (c *chains) add(e *tasklog.Event) error {
	if !storable(e) {
		return errors.New("this is not an event: its envelope cannot be read")
	}
	if e.Type.FromService() {
		if e.Chain != eventlog.Chain("", e) {
			return fmt.Errorf("a %s event was changed: it does not match its hash", e.Type)
		}
		if e.Type == tasklog.EventRepaired {
			return c.addRepair(e)
		}
		return nil
	}
	run := eventlog.RunOf(e)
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
		return c.addBreak(e, before.Events)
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

func isBreak(err error) bool {
	_, ok := errors.AsType[*Break](err)
	return ok
}
