package decode

import (
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// ProcessRun is a run without frames, which records only that a process ran and how it ended. Nothing is stored
// before it is opened or closed, so the caller can drop a run that turns out not to be needed.
type ProcessRun struct{ recording *appender.Recording }

// recordedLive names the last argument of newRecording. A process is always recorded while it runs.
const recordedLive = true

// NewEmptyRun returns the run of a process that names no session. It opens now, in a session with a new id.
func NewEmptyRun(options Options) ProcessRun {
	session := ulid.Make().String()
	run := eventlog.Run{Session: session, ID: stored.RunID("", session, "")}
	return ProcessRun{recording: options.newRecording(run, tasklog.SourceExec, recordedLive)}
}

// NewRunInFiles returns the run of a process whose tasks are in the files of a session.
func NewRunInFiles(options Options, agent tasklog.Source, session string, startedAt time.Time) ProcessRun {
	options.Opened.InFiles = true
	run := eventlog.Run{Session: session, ID: stored.RunID("", session, ulid.Make().String())}
	recording := options.newRecording(run, agent, recordedLive)
	recording.Opening.Time = startedAt.UTC()
	return ProcessRun{recording: recording}
}

// Open gives the sink a step that opens the run.
func (r ProcessRun) Open(sink appender.Sink) error {
	return sink.Put(appender.Step{Recording: r.recording})
}

// Close gives the sink the run's last step, which also opens it if need be.
func (r ProcessRun) Close(sink appender.Sink, closed stored.Closed) error {
	event := eventlog.NewEvent(r.recording.Run, tasklog.EventRunClosed, codec.MustMarshal(closed))
	event.Live = true
	return sink.Put(appender.Step{Recording: r.recording, Events: []tasklog.Event{event}, Last: true})
}

// Tally returns a tally that has only the run.
func (r ProcessRun) Tally() Tally { return Tally{Recordings: []*appender.Recording{r.recording}} }
