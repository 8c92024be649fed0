package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/when"
)

// The types in this file check their values as they are decoded, so that an error has a line.

// Pattern is a regular expression.
type Pattern string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Pattern) UnmarshalText(text []byte) error {
	*p = Pattern(text)
	_, err := regexp.Compile(string(text))
	return err
}

// Occasion is a kind of notice, as `tasklog notices --on` names it.
type Occasion string

// The occasions.
const (
	Ended   Occasion = "ended"
	Waiting Occasion = "waiting"
	Stalled Occasion = "stalled"
	Spent   Occasion = "spent"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Occasion) UnmarshalText(text []byte) error {
	*o = Occasion(text)
	if !slices.Contains([]Occasion{Ended, Waiting, Stalled, Spent}, *o) {
		return fmt.Errorf("%q is not ended, waiting, stalled or spent", text)
	}
	return nil
}

// Outcome is the status of a finished task.
type Outcome tasklog.Status

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Outcome) UnmarshalText(text []byte) error {
	*o = Outcome(text)
	if !tasklog.Status(text).Finished() {
		return fmt.Errorf("%q is not completed, failed, stopped or ended", text)
	}
	return nil
}

// Age is a length of time such as "15m" or "90d", or "" for none.
type Age string

var startsWithAmount = regexp.MustCompile(`^[\d.]+[a-z]`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Age) UnmarshalText(text []byte) error {
	*a = Age(text)
	if *a != "" && (!startsWithAmount.Match(text) || a.Duration() <= 0) {
		return errors.New(`give a length of time such as "15m", "12h" or "90d"`)
	}
	return nil
}

// Duration returns the age, which is 0 for none.
func (a Age) Duration() time.Duration {
	now := time.Now().UTC()
	then, err := when.Parse(string(a), now)
	if err != nil {
		return 0
	}
	return now.Sub(then)
}
