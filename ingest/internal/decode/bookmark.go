package decode

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Bookmark is how far a decoder has come in one of its input's runs.
type Bookmark struct {
	eventlog.Run
	Input eventlog.Input `json:"input,omitzero"`
}

// Bookmarks returns how far the decoder has come.
func (d *Decoder) Bookmarks() []Bookmark {
	var marks []Bookmark
	for _, recording := range d.Tally.Recordings {
		marks = append(marks, Bookmark{recording.Run, d.runs[recording.Session].input})
	}
	return marks
}

// Resume makes a new decoder, which must have been given its dialect, go on from where another was.
func (d *Decoder) Resume(marks []Bookmark) {
	for _, mark := range marks {
		d.latest = &progress{Recording: d.options.recording(mark.Run, d.options.Dialect.Source, d.live()), input: mark.Input}
		d.runs[mark.Session] = d.latest
		d.list(d.latest)
	}
}

// snapshotsPerStep keeps a step well within one batch, also on a server that allows only small ones.
const snapshotsPerStep = 50

// Snapshot records the state of an input that changes in place, in the session's run with that
// origin. The digest covers the whole state, and kept holds the frames that have changed, each with
// its Cut set. Nothing is stored if the log's latest snapshot has the same digest.
// A decoder that takes snapshots takes nothing else.
func (d *Decoder) Snapshot(session, origin, digest string, kept []source.Kept) error {
	if d.runs[session] == nil {
		d.open(session, origin)
	}
	d.latest, d.snapshots = d.runs[session], true
	for len(kept) > 0 {
		step := appender.Step{Recording: d.latest.Recording, Snapshot: true}
		for _, frame := range kept[:min(len(kept), snapshotsPerStep)] {
			step.Events = append(step.Events, d.frameEvent(frame, nil))
		}
		kept = kept[len(step.Events):]
		// Only the last step completes the state.
		if step.Input.Digest = digest; len(kept) > 0 {
			step.Input.Digest = d.digest(digest, step.Events[0].Data)
		}
		if err := d.put(step); err != nil {
			return err
		}
	}
	return nil
}

// Abandon closes a run wherever it stands, for when its input is gone or has been rewritten.
func Abandon(sink appender.Sink, run eventlog.Run) error {
	closed := eventlog.NewEvent(run, tasklog.EventRunClosed, codec.MustMarshal(stored.Closed{}))
	return sink.Put(appender.Step{Recording: appender.NewRecording(run, stored.Opened{}, false), Events: []tasklog.Event{closed}, Last: true, Snapshot: true})
}
