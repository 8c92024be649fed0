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

// chainChecker follows the hash chains of any number of runs. The zero value is ready to use.
type chainChecker struct {
	// heads is in the order of the runs' first events.
	heads []Head
	// headIndex maps a run to its index in heads.
	headIndex map[eventlog.Run]int
	// breaks holds the breaks that no repaired event has accounted for yet. A run without any has no entry.
	breaks map[eventlog.Run][]*Break
}

// head returns how far a run's chain has come. For a run that has not begun, its Events is 0.
func (c *chainChecker) head(run eventlog.Run) Head {
	if i, ok := c.headIndex[run]; ok {
		return c.heads[i]
	}
	return Head{Run: run}
}

// hasBegun reports whether an event of the run's chain has been added.
func (c *chainChecker) hasBegun(run eventlog.Run) bool { return c.head(run).Events > 0 }

// firstBreak returns a break that no repair has accounted for, or nil. It is the first break of the
// earliest run that has any.
func (c *chainChecker) firstBreak() *Break {
	if len(c.breaks) == 0 {
		return nil
	}
	for _, head := range c.heads {
		if breaks := c.breaks[head.Run]; breaks != nil {
			return breaks[0]
		}
	}
	return nil
}

// add takes the next event, and returns what is wrong with it. If that is a [*Break], a later event may
// yet account for it.
func (c *chainChecker) add(event *tasklog.Event) error {
	switch {
	case !hasValidEnvelope(event):
		return errors.New("this is not an event: its envelope cannot be read")
	case event.Type.FromService():
		return c.addServiceEvent(event)
	default:
		return c.addChainedEvent(event)
	}
}

// addServiceEvent checks an event of the service, which is hashed alone and is no part of its run's chain.
func (c *chainChecker) addServiceEvent(event *tasklog.Event) error {
	if event.Chain != eventlog.Chain("", event) {
		return fmt.Errorf("a %s event was changed: it does not match its hash", event.Type)
	}
	if event.Type == tasklog.EventRepaired {
		return c.resolveBreak(event)
	}
	return nil
}

// addChainedEvent checks an event against its run's head. The head moves to the event even if that was
// changed or follows a break, so that one fault is reported once.
func (c *chainChecker) addChainedEvent(event *tasklog.Event) error {
	run := eventlog.RunOf(event)
	previous := c.head(run)
	if event.Ordinal <= previous.Events {
		return fmt.Errorf("event %d comes after event %d, so it was moved or repeated", event.Ordinal, previous.Events)
	}
	c.setHead(Head{Run: run, Events: event.Ordinal, Chain: event.Chain})
	switch {
	case event.Ordinal > previous.Events+1:
		return c.addBreak(event, previous.Events)
	case event.Chain != eventlog.Chain(previous.Chain, event):
		return fmt.Errorf("event %d was changed: it does not match its chain", event.Ordinal)
	}
	return nil
}

func (c *chainChecker) setHead(head Head) {
	if i, ok := c.headIndex[head.Run]; ok {
		c.heads[i] = head
		return
	}
	if c.headIndex == nil {
		c.headIndex = map[eventlog.Run]int{}
	}
	c.headIndex[head.Run] = len(c.heads)
	c.heads = append(c.heads, head)
}

// addBreak records that the events between the ordinal previous and the event next are missing.
func (c *chainChecker) addBreak(next *tasklog.Event, previous uint64) *Break {
	broken := &Break{
		Run:  eventlog.RunOf(next),
		Lost: stored.Span{From: previous + 1, To: next.Ordinal - 1},
		Seq:  next.Seq,
		Next: eventlog.Chain("", next),
	}
	if c.breaks == nil {
		c.breaks = map[eventlog.Run][]*Break{}
	}
	c.breaks[broken.Run] = append(c.breaks[broken.Run], broken)
	return broken
}

// resolveBreak removes the break that a repaired event names, if there is one. It returns an error if the
// event after the break is not the one that the repair saw.
func (c *chainChecker) resolveBreak(event *tasklog.Event) error {
	var repaired stored.Repaired
	_ = codec.Unmarshal(event.Data, &repaired) // Data that cannot be read names no break.
	run := eventlog.RunOf(event)
	i := slices.IndexFunc(c.breaks[run], func(b *Break) bool { return b.Lost == repaired.Lost })
	if i < 0 {
		return nil
	}
	resolved := c.breaks[run][i]
	c.breaks[run] = slices.Delete(c.breaks[run], i, i+1)
	if len(c.breaks[run]) == 0 {
		delete(c.breaks, run)
	}
	if resolved.Next != repaired.Next {
		return fmt.Errorf("event %d was changed: it does not match the hash that a repair took of it", repaired.Lost.To+1)
	}
	return nil
}

// hasValidEnvelope reports whether an event would come back unchanged from both a log and a bundle.
func hasValidEnvelope(event *tasklog.Event) bool {
	for _, word := range [...]string{event.ID, string(event.Type), event.Dialect, event.InputDigest} {
		if !isHeaderWord(word) {
			return false
		}
	}
	if event.Type == "" || event.Session == "" {
		return false
	}
	if event.Type.FromService() && event.Task != "" {
		return false // The subject of such an event has no token for a task.
	}
	return isAgentID(event.Session) && isAgentID(event.Task) && isRunID(event.Run) && isStorableTime(event.Time)
}

// isHeaderWord reports whether a word can be stored in a message's header, where spaces separate words.
func isHeaderWord(word string) bool {
	notPrintable := func(r rune) bool { return r <= ' ' || r > '~' }
	return len(word) <= stored.MaxID && word != eventlog.EmptyField && !strings.ContainsFunc(word, notPrintable)
}

// isAgentID reports whether an agent's id for a session or a task can be stored.
func isAgentID(id string) bool { return len(id) <= stored.MaxID && utf8.ValidString(id) }

func isRunID(id string) bool { return len(id) == 16 && strings.Trim(id, "0123456789abcdef") == "" }

// isStorableTime reports whether a time is a whole number of milliseconds in the range that the log keeps.
func isStorableTime(t time.Time) bool {
	year := t.UTC().Year()
	return year >= 1970 && year <= 2200 && t.Equal(t.Truncate(time.Millisecond))
}
