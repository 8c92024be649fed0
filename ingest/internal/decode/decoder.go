package decode

import (
	"cmp"
	"errors"
	"io"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Decoder turns one input into steps. It is not safe for concurrent use.
type Decoder struct {
	options Options
	sink    *lookahead
	// selector is nil until the dialect is known. From then on, options.Dialect is set too.
	selector source.Selector

	// runs holds the input's runs by session id, after the source if frames name one; see runKey.
	runs map[string]*runState
	// current is the run of the latest frame, or nil. A refusal is logged in this run, because the
	// session of a refused frame is often unknown.
	current *runState

	// pendingRefusals holds the reasons for refusals that have no event yet. They wait here for as
	// long as there is no current run.
	pendingRefusals []error

	// takesSnapshots is true once Snapshot has been called.
	takesSnapshots bool
	// digestBuffer is reused for every digest, to save an allocation per frame.
	digestBuffer []byte

	// Tally counts what the input has held so far.
	Tally Tally
}

// runState is one run of the input, and how far the decoder has come in it.
type runState struct {
	*appender.Recording
	// input is the position and the digest of the run's latest step.
	input eventlog.Input
	// inTally is true once the recording is in Tally.Recordings, which is when the sink gets its first step.
	inTally bool
}

// NewDecoder returns a decoder that gives its steps to sink.
func NewDecoder(sink appender.Sink, options Options) *Decoder {
	d := &Decoder{options: options, sink: &lookahead{next: sink, enabled: options.ReadAhead}, runs: map[string]*runState{}}
	if options.Dialect != nil {
		d.setDialect(options.Dialect)
	}
	return d
}

// All decodes the whole of an input that has been through [frames.AsUTF8]. It then calls closed, and passes
// the result to [Decoder.End]. It does so even if reading fails, because no more of the input will come.
func All(sink appender.Sink, text io.Reader, options Options, closed func() *stored.Closed) (Tally, error) {
	d := NewDecoder(sink, options)
	readErr := d.ReadAll(text)
	endErr := d.End(closed())
	return d.Tally, cmp.Or(readErr, endErr)
}

// CloseUnless returns the last argument of [All] for an input that has no exit status.
// The input's runs are closed unless keepOpen is true.
func CloseUnless(keepOpen bool) func() *stored.Closed {
	return func() *stored.Closed {
		if keepOpen {
			return nil
		}
		return &stored.Closed{}
	}
}

func (d *Decoder) setDialect(dialect *source.Dialect) {
	d.options.Dialect = dialect
	d.Tally.sparse = dialect.Sparse
	d.Tally.strict = dialect.Strict
	d.Tally.originMayRepeat = dialect.OriginMayRepeat
	d.selector = d.options.Selector
	if d.selector == nil {
		d.selector = dialect.NewSelector()
	}
}

// ReadAll decodes text that has been through [frames.AsUTF8], up to its end.
// It may be called again with more of the same input, starting on a new line.
func (d *Decoder) ReadAll(text io.Reader) error {
	reader := frames.NewReader(text)
	for {
		piece, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := d.Add(piece); err != nil {
			return err
		}
	}
}

// End gives the sink the last step of each of the input's runs. Unless closed is nil, that step closes the
// run. The input's count of broken lines goes into the close of its last run only, so that it is counted once.
func (d *Decoder) End(closed *stored.Closed) error {
	d.Tally.noteCaveat()
	for i, recording := range d.Tally.Recordings {
		run := d.runs[recording.Key]
		step := appender.Step{Recording: recording, Input: run.input, Last: true, Snapshot: d.takesSnapshots}
		if closed != nil {
			data := *closed
			if i == len(d.Tally.Recordings)-1 {
				data.Broken = d.Tally.Broken
			}
			step.Events = []tasklog.Event{d.closeEvent(run, data)}
		}
		if err := d.sink.Put(step); err != nil {
			return err
		}
	}
	return nil
}

// runKey returns the key in runs of a selection's run.
func runKey(selection source.Selection) string {
	if selection.Source == "" && selection.Part == "" {
		return selection.Session
	}
	return string(selection.Source) + " " + selection.Session + " " + selection.Part
}

// openRun starts the run that a selection names by its source, its session and its origin.
func (d *Decoder) openRun(selection source.Selection) *runState {
	dialect := d.options.Dialect
	session, origin := selection.Session, selection.Origin
	if dialect.OriginMayRepeat {
		origin += d.options.Process
	}
	id := eventlog.Run{Session: session, ID: stored.RevisedRunID(dialect.Name, dialect.Revision, session, origin)}
	run := &runState{Recording: d.options.newRecording(id, cmp.Or(selection.Source, dialect.Source), d.isLive())}
	run.Formerly = formerIDs(dialect, session, origin)
	run.Key = runKey(selection)
	d.runs[run.Key] = run
	return run
}

// listRunOnce lists a run in the tally, unless it is there already.
func (d *Decoder) listRunOnce(run *runState) {
	if !run.inTally {
		run.inTally = true
		d.Tally.Recordings = append(d.Tally.Recordings, run.Recording)
	}
}

func (d *Decoder) isLive() bool { return d.options.Live != nil && d.options.Live() }
