package decode

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// This file makes steps of the frames that were selected or refused, and gives them to the sink.

const (
	// digestSize is the bytes in an input digest. It is a shortened hash, because it need only tell
	// inputs apart. Audits rely on the run's chain instead, whose hashes are whole.
	digestSize = 16
	// refusedFrame stands for a refused frame in the input digest.
	refusedFrame = "null"
)

var errLongID = fmt.Errorf("it has an id of more than %d bytes", stored.MaxID)

// addSelection makes the step for a frame that the selector has assigned to a session.
// The session's first frame opens a run, and so gives a step even if nothing of it is kept.
func (d *Decoder) addSelection(piece frames.Piece, frame []byte, selection source.Selection) error {
	if len(selection.Session) > stored.MaxID {
		return d.refuse(piece.Line, errLongID)
	}
	run := d.runs[runKey(selection)]
	opensRun := run == nil
	if opensRun {
		selection.Origin = cmp.Or(selection.Origin, d.nextDigest("", frame))
		run = d.openRun(selection)
	}
	d.current = run

	if selection.Refusal != nil {
		return d.refuse(piece.Line, selection.Refusal)
	}
	if hasLongTaskID(selection.Keep) {
		return d.refuse(piece.Line, errLongID)
	}
	if !opensRun && len(selection.Keep) == 0 {
		return nil
	}
	return d.emit(d.frameStep(frame, selection.Keep))
}

func hasLongTaskID(keep []source.Kept) bool {
	for _, kept := range keep {
		if len(kept.Task) > stored.MaxID {
			return true
		}
	}
	return false
}

// frameStep returns the current run's step for a frame. The step takes the run's next position,
// unless nothing is kept.
func (d *Decoder) frameStep(frame []byte, keep []source.Kept) appender.Step {
	step := appender.Step{Recording: d.current.Recording}
	if len(keep) == 0 {
		return step
	}
	for _, kept := range keep {
		step.Events = append(step.Events, d.frameEvent(kept, frame))
	}
	step.Input = d.advance(frame)
	return step
}

// refuse logs in the current run that a frame exceeds a limit or is not valid. If there is no run yet, the refusal
// follows the first step of the next one.
func (d *Decoder) refuse(line int, reason error) error {
	d.Tally.addRefused(line, reason)
	d.pendingRefusals = append(d.pendingRefusals, reason)
	if d.current == nil {
		return nil
	}
	// The empty step opens the run if this is its first frame, and emit adds the refusal after it.
	return d.emit(appender.Step{Recording: d.current.Recording})
}

// refusalStep returns a step in which a refused event takes the current run's next position.
func (d *Decoder) refusalStep(reason error) appender.Step {
	data := codec.MustMarshal(stored.Refused{Reason: reason.Error()})
	return appender.Step{
		Recording: d.current.Recording,
		Events:    []tasklog.Event{d.newEvent(d.current, tasklog.EventRefused, data)},
		Input:     d.advance([]byte(refusedFrame)),
	}
}

// emit gives the sink step, and then a step for each pending refusal.
func (d *Decoder) emit(step appender.Step) error {
	steps := []appender.Step{step}
	for _, reason := range d.pendingRefusals {
		steps = append(steps, d.refusalStep(reason))
	}
	d.pendingRefusals = nil

	for _, step := range steps {
		d.listRunOnce(d.runs[step.Recording.Key])
		if err := d.sink.Put(step); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) newEvent(run *runState, kind tasklog.EventType, data []byte) tasklog.Event {
	event := eventlog.NewEvent(run.Run, kind, data)
	event.Live = d.isLive()
	return event
}

func (d *Decoder) closeEvent(run *runState, closed stored.Closed) tasklog.Event {
	return d.newEvent(run, tasklog.EventRunClosed, codec.MustMarshal(closed))
}

// frameEvent returns the current run's event for a kept frame. Its data is kept.Cut if that is set and
// otherwise the whole frame, after redaction.
func (d *Decoder) frameEvent(kept source.Kept, whole []byte) tasklog.Event {
	data := whole
	if kept.Cut != nil {
		// A frame that the selector held back still has the spacing of its input, which Take removes.
		data, _, _ = frames.Take([]byte(kept.Cut.JSON()))
	}
	if data == nil {
		data = []byte("{}")
	}
	event := d.newEvent(d.current, tasklog.EventFrame, data)
	event.Task = kept.Task
	event.Dialect = d.options.Dialect.Name
	event.Cut = kept.Cut != nil
	if d.options.Redact != nil {
		event.Data, event.Redacted = d.options.Redact(d.options.Dialect, data)
	}
	return event
}

// advance moves the current run past a task-bearing frame, and returns the frame's position and digest.
// The frame must be whole and not redacted, so that the digest does not depend on any setting.
func (d *Decoder) advance(frame []byte) eventlog.Input {
	input := &d.current.input
	input.Position++
	input.Digest = d.nextDigest(input.Digest, frame)
	return *input
}

// nextDigest returns the input digest after one more frame. It hashes the frame's canonical form, so
// that spacing, escapes and the order of members make no difference.
func (d *Decoder) nextDigest(previous string, frame []byte) string {
	d.digestBuffer = append(d.digestBuffer[:0], previous...)
	d.digestBuffer = frames.AppendCanonical(d.digestBuffer, frame)
	sum := sha256.Sum256(d.digestBuffer)
	return hex.EncodeToString(sum[:digestSize])
}
