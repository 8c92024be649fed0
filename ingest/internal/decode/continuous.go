package decode

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// This file serves an input that outlasts its runs, such as the event stream of a server.

// CloseRun closes a session's run, if it has one, and removes it from the decoder and its tally.
// The session's next frame opens a new run, and must have another origin than the closed one.
func (d *Decoder) CloseRun(session string) error {
	run := d.runs[session]
	if run == nil {
		return nil
	}
	delete(d.runs, session)
	d.Tally.Recordings = slices.DeleteFunc(d.Tally.Recordings, func(recording *appender.Recording) bool {
		return recording == run.Recording
	})
	if d.current == run {
		d.current = nil
	}
	return d.sink.Put(appender.Step{
		Recording: run.Recording,
		Input:     run.input,
		Events:    []tasklog.Event{d.closeEvent(run, stored.Closed{})},
		Last:      true,
	})
}

// Gap logs that the input lacks a number of a session's frames. The gap takes one position, whatever
// that number is. Gap does nothing if the session has no run.
func (d *Decoder) Gap(session string, missing uint64) error {
	run := d.runs[session]
	if run == nil {
		return nil
	}
	d.current = run
	gap := d.newEvent(run, tasklog.EventGap, codec.MustMarshal(stored.Gap{Frames: missing}))
	input := d.advance(gap.Data)
	return d.emit(appender.Step{Recording: run.Recording, Input: input, Events: []tasklog.Event{gap}})
}
