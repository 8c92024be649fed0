package decode

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source/open"
)

// This file turns what was lost of an input into an error, if the input is in a strict dialect.

// ErrBadFrame means that a frame of a strict dialect is not valid.
var ErrBadFrame = errors.New("a frame is not valid")

// badFrameError is an [ErrBadFrame] with a message of its own.
type badFrameError string

func (e badFrameError) Error() string { return string(e) }

func (e badFrameError) Unwrap() error { return ErrBadFrame }

func badFramef(format string, args ...any) error { return badFrameError(fmt.Sprintf(format, args...)) }

// Loss returns an [ErrBadFrame] if the input is in a strict dialect and has lines that are broken or refused.
// It also does for a sparse input with a refused line and no run, which would otherwise pass for one without tasks.
func (t *Tally) Loss() error {
	lost := t.Broken + t.Refused
	refusedAll := t.sparse && t.Refused > 0 && t.Recordings == nil
	lossIsError := t.strict || refusedAll
	if lost == 0 || !lossIsError {
		return nil
	}
	return badFramef("%s could not be recorded, starting with this: %s", plural(lost, "line"), t.firstLoss)
}

// Precheck reads open frames without recording them, and returns an [ErrBadFrame] if a line would be lost. A log
// takes no changes to an input, so a file can be mended only while nothing of it is stored. A last line that is
// cut short passes, because the rest of it can be added later.
func Precheck(text io.Reader) error {
	d := NewDecoder(discard{}, Options{Dialect: open.Dialect})
	_ = d.ReadAll(text) // Recording the input meets the same error, and stores what comes before it.
	if d.Tally.Refused == 0 && !d.Tally.brokenBeforeFrame {
		return nil
	}
	return badFramef("nothing was recorded, because of %s:\n  %s",
		plural(d.Tally.Broken+d.Tally.Refused, "bad line"), strings.Join(d.Tally.Notes, "\n  "))
}

type discard struct{}

func (discard) Put(appender.Step) error { return nil }

// WithAdvice adds to the error of one of the input's recordings what the user can do about it, if anything.
func (t *Tally) WithAdvice(err error) error {
	if !t.originMayRepeat || !errors.Is(err, appender.ErrRewritten) {
		return err
	}
	return fmt.Errorf("%w. Inputs that begin with the same frame count as one: if this is other work, give it "+
		"a session of its own or a time in its first frame, or post it", err)
}
