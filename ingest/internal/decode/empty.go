package decode

import (
	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// EmptyRun records the exit of a process that emits no frames, and so never names a session.
type EmptyRun struct{ recording *appender.Recording }

// NewEmptyRun returns a run that opens now, in a session with a new id. Nothing is stored before
// [EmptyRun.Close], so the caller can drop the run if the process emits frames after all.
func NewEmptyRun(options Options) EmptyRun {
	const live = true
	session := ulid.Make().String()
	run := eventlog.Run{Session: session, ID: stored.RunID("", session, "")}
	return EmptyRun{recording: options.newRecording(run, tasklog.SourceExec, live)}
}

// Close gives the sink the run's only step, which opens and closes it.
func (r EmptyRun) Close(sink appender.Sink, closed stored.Closed) error {
	event := eventlog.NewEvent(r.recording.Run, tasklog.EventRunClosed, codec.MustMarshal(closed))
	event.Live = true
	return sink.Put(appender.Step{Recording: r.recording, Events: []tasklog.Event{event}, Last: true})
}
