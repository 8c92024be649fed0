package decode

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Options says how to record an input.
type Options struct {
	// Opened describes each run of the input. The decoder fills in its Source.
	Opened stored.Opened
	// Dialect is the input's dialect. If it is nil, the decoder recognizes the dialect from the frames.
	Dialect *source.Dialect
	// Selector, if set, is used instead of a new selector. It must belong to Dialect.
	Selector source.Selector
	// Live reports whether frames are arriving as the agent emits them. If it is nil, they are not.
	Live func() bool
	// ReadAhead is true if steps may be held back until [Decoder.Flush] or [Decoder.End]. That finds the
	// input's run of an earlier release even if it began at a later frame.
	ReadAhead bool
	// Process is a unique id if the input is the output of a process that the recorder started.
	// See [source.Dialect.OriginMayRepeat].
	Process string
	// Watch, if not nil, is given each line that has an object, unparsed and whatever its dialect.
	Watch func(line []byte)
	// Precheck, if not nil, is called once if the input turns out to be in a strict dialect, before any step is
	// made. An error ends the input. See [Precheck].
	Precheck func() error
	// Redact returns a compact frame of a dialect as it may be stored, and whether that differs from the original.
	// If it is nil, frames are stored as they are. It is also applied, with a nil dialect, to Opened, except for
	// the parent and the labels. The caller must redact the labels.
	Redact func(dialect *source.Dialect, frame []byte) (_ []byte, changed bool)
}

// newRecording returns the recording of a run that opens now.
func (o Options) newRecording(run eventlog.Run, agent tasklog.Source, live bool) *appender.Recording {
	opened, redacted := o.redactedOpening()
	opened.Source = agent
	recording := appender.NewRecording(run, opened, live)
	recording.Opening.Redacted = redacted
	return recording
}

// redactedOpening returns Opened as it may be stored, and whether redaction changed it.
// The name of a file, a folder or a server can hold a secret just as a frame can.
func (o Options) redactedOpening() (_ stored.Opened, changed bool) {
	if o.Redact == nil {
		return o.Opened, false
	}
	redactable := o.Opened
	redactable.Labels = nil
	redactable.Parent = ""
	data, changed := o.Redact(nil, codec.MustMarshal(redactable))

	opened := stored.Opened{Labels: o.Opened.Labels, Parent: o.Opened.Parent}
	_ = codec.Unmarshal(data, &opened) // This cannot fail, because redaction keeps the shape of the JSON.
	return opened, changed
}
