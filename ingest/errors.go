package ingest

import (
	"errors"
	"fmt"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
)

// These are the errors that callers can act on. Test for them with errors.Is.
var (
	// ErrInvalid means that an option or a setting is not valid. Nothing was started or stored.
	ErrInvalid = errors.New("the settings are not valid")
	// ErrNoFrames means that the input holds no agent's frames. The message says what it held.
	ErrNoFrames = decode.ErrNoFrames
	// ErrBadFrame means that an open frame is not valid. The message names its line and its field. Of a file or a
	// post, nothing was stored; of any other input, the other frames were.
	ErrBadFrame = decode.ErrBadFrame
	// ErrPruned means that a [Poster]'s run was pruned, and takes no more frames.
	ErrPruned = appender.ErrErased
	// ErrRewritten means that the input starts like a run in the log and then differs from it.
	// Nothing of that run was added.
	ErrRewritten = appender.ErrRewritten
	// ErrSpooled means that some frames have not reached the log, and wait in a spool. Nothing is lost:
	// [Recorder.Drain] delivers them.
	ErrSpooled = spool.ErrSpooled
	// ErrUndelivered means that some frames reached neither the log nor a spool, and are lost.
	ErrUndelivered = spool.ErrUndelivered
	// ErrNoOutputDir means that [Recorder.Exec] has no folder for the command's output file.
	// The command was not started.
	ErrNoOutputDir = errors.New("there is no folder for output files")
)

// invalidError is an [ErrInvalid] whose message is only that of its cause.
type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{ErrInvalid, e.error} }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }
