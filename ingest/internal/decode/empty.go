package decode

import (
	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// EmptyRun is the run of a process that may turn out to emit no frames, and so to name no session.
type EmptyRun struct{ recording *appender.Recording }

// NewEmptyRun returns a run that opens now, in a session of its own. Nothing is stored before Close.
func NewEmptyRun(options Options) EmptyRun {
	session := ulid.Make().String()
	return EmptyRun{options.recording(eventlog.Run{Session: session, ID: stored.RunID("", session, "")}, tasklog.SourceExec, true)}
}

// Close stores the run's opening and its close.
func (s EmptyRun) Close(sink appender.Sink, closed stored.Closed) error {
	e := eventlog.NewEvent(s.recording.Run, tasklog.EventRunClosed, codec.MustMarshal(closed))
	e.Live = true
	return sink.Put(appender.Step{Recording: s.recording, Events: []tasklog.Event{e}, Last: true})
}
