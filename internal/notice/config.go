package notice

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// MaxName is the most bytes in a name.
const MaxName = 200

// Kind is what a notice tells of.
type Kind string

// The kinds of notice. All but Ended are alerts.
const (
	// Ended tells that a life of a task has settled.
	Ended Kind = "ended"
	// Waiting tells that a task is waiting for a person.
	Waiting Kind = "waiting"
	// Stalled tells that a running task has been silent for [Config.StalledAfter].
	Stalled Kind = "stalled"
	// Spent tells that a task has spent more than [Config.SpentOver].
	Spent Kind = "spent"
)

// Kinds returns every kind of notice.
func Kinds() []Kind { return []Kind{Ended, Waiting, Stalled, Spent} }

// Config says which notices to read.
type Config struct {
	// Name identifies what has been delivered. It has from 1 to MaxName bytes.
	Name string
	// Filter selects the tasks. Its Status applies to each ending, and not to alerts.
	Filter tasklog.Filter
	// On lists the kinds of notice to deliver. If it is empty, that is Ended alone.
	On []Kind
	// StalledAfter is how long a task must be silent to count as stalled. The default is
	// [protocol.DefaultStalledAfter].
	StalledAfter time.Duration
	// SpentOver is a task's budget in tokens. It must be above 0 if On has Spent.
	SpentOver int64
	// MaxAge, if it is above 0, passes over a notice of something that happened longer ago than this by the
	// agent's time, or at an unknown time, as in an import.
	MaxAge time.Duration
	// Since is where a new name starts. If it is zero, that is now.
	Since time.Time
	// Limit is the most notices to take, if it is above 0.
	Limit int
	// Follow waits for more notices, through any outage, until the context ends.
	Follow bool
	// OnNote, if it is set, is told when a reader that follows starts to wait for a source that the log lacks.
	// By then a new name has its position, so it misses nothing that is recorded later.
	OnNote func(note string)
}

// validate returns an error, fit to show to a user, if a reader could not use the config.
func (c *Config) validate() error {
	for _, kind := range c.On {
		if !slices.Contains(Kinds(), kind) {
			return fmt.Errorf("%.40q is no kind of notice; use ended, waiting, stalled or spent", kind)
		}
	}
	switch {
	case c.Name == "" || len(c.Name) > MaxName:
		return fmt.Errorf("the name must be from 1 to %d bytes long", MaxName)
	case c.StalledAfter < 0:
		return errors.New("the time after which a task is stalled cannot be negative")
	case c.wants(Spent) && c.SpentOver <= 0:
		return errors.New("notices of the kind spent need a budget above 0 tokens")
	}
	return nil
}

func (c *Config) wants(kind Kind) bool {
	return slices.Contains(c.On, kind) || (len(c.On) == 0 && kind == Ended)
}

func (c *Config) stalledAfter() time.Duration {
	return cmp.Or(c.StalledAfter, protocol.DefaultStalledAfter)
}

// isTooOld reports whether MaxAge passes over what happened at a time, which is zero if it is unknown.
func (c *Config) isTooOld(at time.Time) bool { return c.MaxAge > 0 && time.Since(at) > c.MaxAge }
