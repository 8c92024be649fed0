package decode

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// CloseRun closes one session's run and forgets it, for an input that outlasts its runs.
// The session's next frame opens another, which must have another origin.
func (d *Decoder) CloseRun(session string) error {
	run := d.runs[session]
	if run == nil {
		return nil
	}
	delete(d.runs, session)
	d.Tally.Recordings = slices.DeleteFunc(d.Tally.Recordings, func(r *appender.Recording) bool { return r == run.Recording })
	if d.latest == run {
		d.latest = nil
	}
	closed := d.event(run, tasklog.EventRunClosed, codec.MustMarshal(stored.Closed{}))
	return d.sink.Put(appender.Step{Recording: run.Recording, Input: run.input, Events: []tasklog.Event{closed}, Last: true})
}

// Gap logs that the input lacks some of a session's frames, if the session has a run.
func (d *Decoder) Gap(session string, frames uint64) error {
	run := d.runs[session]
	if run == nil {
		return nil
	}
	d.latest = run
	gap := d.event(run, tasklog.EventGap, codec.MustMarshal(stored.Gap{Frames: frames}))
	return d.put(appender.Step{Recording: run.Recording, Events: []tasklog.Event{gap}, Input: d.advance(gap.Data)})
}
