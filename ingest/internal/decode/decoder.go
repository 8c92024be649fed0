package decode

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Options is how to record an input.
type Options struct {
	// Opened describes each run of the input. Its Source is filled in.
	Opened stored.Opened
	// Dialect is the input's dialect. If nil, the input's content tells.
	Dialect *source.Dialect
	// Selector, if set, is the one of Dialect's to use instead of a new one.
	Selector source.Selector
	// Live reports whether frames are arriving as they are emitted. If nil, they are not.
	Live func() bool
	// Redact returns a compact frame as it may be stored, and whether that differs. If nil, frames
	// are stored as they are. It also sees Opened, but for the labels, which must be redacted already.
	Redact func(frame []byte) (_ []byte, changed bool)
}

// recording starts to record a run from a source.
func (o Options) recording(run eventlog.Run, source tasklog.Source, live bool) *appender.Recording {
	opened, redacted := o.Opened, false
	if o.Redact != nil {
		// The name of a file, a folder or a server can hold a secret too.
		var data []byte
		opened.Labels, opened.Parent = nil, ""
		data, redacted = o.Redact(codec.MustMarshal(opened))
		opened = stored.Opened{Labels: o.Opened.Labels, Parent: o.Opened.Parent}
		_ = codec.Unmarshal(data, &opened) // redaction keeps the shape
	}
	opened.Source = source
	recording := appender.NewRecording(run, opened, live)
	recording.Opening.Redacted = redacted
	return recording
}

// maxDoubted bounds the steps that wait for proof that their input holds tasks.
const maxDoubted = 10_000

// maxStrangers is how many objects in no dialect are parsed before the rest are only skimmed.
// Every frame that shows a dialect has a type.
const maxStrangers = 1000

// Of the lines that are only skimmed, every sampleEvery-th is checked for a second dialect, unless it
// has more than maxSample bytes. After denseSample lines, fewer are, so that the check costs little.
const (
	sampleEvery = 16
	denseSample = 4096
	maxSample   = 4096
)

func sampled(line int) bool {
	return line%sampleEvery == 0 && (line < denseSample || line%(sampleEvery*sampleEvery) == 0)
}

var errLongID = fmt.Errorf("it has an id of more than %d bytes", stored.MaxID)

// Decoder cuts one input into steps. It is not safe for concurrent use.
type Decoder struct {
	options  Options
	sink     appender.Sink
	selector source.Selector
	// runs holds the input's runs by session, and latest the one that the last frame was of.
	runs   map[string]*progress
	latest *progress
	// doubted holds the steps that wait, and unplaced the refusals from before any run was known.
	doubted  []appender.Step
	unplaced []error
	scratch  []byte
	// snapshots is true if the input is one that changes in place.
	snapshots bool

	Tally Tally
}

// progress is how far a run's input has been read.
type progress struct {
	*appender.Recording
	input eventlog.Input
	// listed is true once the recording is in the tally, which is when its first step is passed on.
	listed bool
}

// NewDecoder returns a decoder that gives its steps to sink.
func NewDecoder(sink appender.Sink, options Options) *Decoder {
	d := &Decoder{options: options, sink: sink, runs: map[string]*progress{}}
	if options.Dialect != nil {
		d.speak(options.Dialect)
	}
	return d
}

// All decodes the whole of an input that has been through [frames.Decode]. Its end closes its runs with
// what closed returns, unless that is nil. So does a failure to read it, because nothing more will be heard of them.
func All(sink appender.Sink, text io.Reader, options Options, closed func() *stored.Closed) (Tally, error) {
	d := NewDecoder(sink, options)
	readErr := d.ReadAll(text)
	endErr := d.End(closed())
	return d.Tally, cmp.Or(readErr, endErr)
}

// CloseUnless returns the last argument of [All] for an input that says nothing of how it ended.
func CloseUnless(keepOpen bool) func() *stored.Closed {
	return func() *stored.Closed {
		if keepOpen {
			return nil
		}
		return &stored.Closed{}
	}
}

func (d *Decoder) speak(found *source.Dialect) {
	d.options.Dialect, d.Tally.sparse = found, found.Sparse
	if d.selector = d.options.Selector; d.selector == nil {
		d.selector = found.NewSelector()
	}
}

// ReadAll takes text that has been through [frames.Decode], up to its end.
// It may be called again with more of the same input, starting on a new line.
func (d *Decoder) ReadAll(text io.Reader) error {
	reader := frames.NewReader(text)
	for {
		piece, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := d.Add(piece); err != nil {
			return err
		}
	}
}

// Add takes the next piece of the input. Only the sink can make it fail.
func (d *Decoder) Add(piece frames.Piece) error {
	text := frames.Find(piece.Text)
	switch {
	case text == nil:
		d.Tally.addText(piece)
		return nil
	case piece.TooLong && (d.selector == nil || d.selector.Skim(text)):
		return d.refuse(piece.Line, frames.ErrTooLong)
	case d.selector == nil && d.Tally.OtherFrames >= maxStrangers && !bytes.Contains(text, []byte(`"type"`)),
		piece.TooLong, d.selector != nil && bytes.HasSuffix(text, []byte("}")) && !d.selector.Skim(text):
		if d.Tally.OtherFrames++; sampled(d.Tally.OtherFrames) && d.selector != nil && len(text) <= maxSample {
			d.noteSecondDialect(piece.Line, wire.Split(text))
		}
		return nil
	}
	// The line has been skimmed if it is one frame, which only parsing can tell.
	skimmed := d.selector != nil && bytes.HasSuffix(text, []byte("}"))
	for text != nil {
		frame, rest, err := frames.Take(text)
		switch {
		case errors.Is(err, frames.ErrBroken):
			d.Tally.addBroken(piece, text)
			err = nil
		case err != nil:
			err = d.refuse(piece.Line, err)
		default:
			err = d.addFrame(piece, frame, skimmed && len(rest) == 0)
		}
		if err != nil {
			return err
		}
		text, skimmed = frames.Find(rest), false
	}
	return nil
}

func (d *Decoder) addFrame(piece frames.Piece, frame []byte, skimmed bool) error {
	object := wire.Split(frame)
	if d.selector == nil {
		found, advice := registry.Recognize(object)
		if d.Tally.advice = cmp.Or(d.Tally.advice, advice); found == nil {
			d.Tally.addOther(object)
			return nil
		}
		d.speak(found)
	}
	var selection source.Selection
	if skimmed || d.selector.Skim(frame) {
		selection = d.selector.Select(object)
	}
	if len(selection.Keep) == 0 || selection.Session == "" {
		d.Tally.addOther(object)
		d.noteSecondDialect(piece.Line, object)
	}
	if selection.Session == "" {
		return nil
	}
	if len(selection.Session) > stored.MaxID {
		return d.refuse(piece.Line, errLongID)
	}

	known := d.runs[selection.Session] != nil
	if !known {
		d.open(selection.Session, cmp.Or(selection.Origin, d.digest("", frame)))
	}
	d.latest = d.runs[selection.Session]
	for _, kept := range selection.Keep {
		if len(kept.Task) > stored.MaxID {
			return d.refuse(piece.Line, errLongID)
		}
	}
	if known && len(selection.Keep) == 0 {
		return nil
	}
	step := appender.Step{Recording: d.latest.Recording}
	for _, kept := range selection.Keep {
		step.Events = append(step.Events, d.frameEvent(kept, frame))
	}
	if step.Events != nil {
		step.Input = d.advance(frame)
	}
	if piece.InArray && selection.Unconfirmed != "" && len(d.doubted) < maxDoubted {
		d.doubted, d.Tally.advice = append(d.doubted, step), selection.Unconfirmed
		return nil
	}
	return d.put(step)
}

// noteSecondDialect reports, once, that a skipped frame is in another dialect than its input.
func (d *Decoder) noteSecondDialect(line int, frame wire.Object) {
	if d.Tally.mixed || d.options.Dialect.Recognize(frame) {
		return
	}
	if found, _ := registry.Recognize(frame); found != nil {
		d.Tally.mixed = true
		d.Tally.Notes = append(d.Tally.Notes, fmt.Sprintf("line %d is in the format %s, but the input began as %s; "+
			"such lines are skipped, so record each format from a file of its own", line, found.Name, d.options.Dialect.Name))
	}
}

// open starts a run.
func (d *Decoder) open(session, origin string) {
	run := eventlog.Run{Session: session, ID: stored.RunID(d.options.Dialect.Name, session, origin)}
	d.runs[session] = &progress{Recording: d.options.recording(run, d.options.Dialect.Source, d.live())}
}

func (d *Decoder) live() bool { return d.options.Live != nil && d.options.Live() }

func (d *Decoder) event(run *progress, kind tasklog.EventType, data []byte) tasklog.Event {
	e := eventlog.NewEvent(run.Run, kind, data)
	e.Live = d.live()
	return e
}

func (d *Decoder) frameEvent(kept source.Kept, frame []byte) tasklog.Event {
	if kept.Cut != nil {
		// A frame that was held back still has the spacing of its input.
		frame, _, _ = frames.Take([]byte(kept.Cut.JSON()))
	}
	if frame == nil {
		frame = []byte("{}")
	}
	e := d.event(d.latest, tasklog.EventFrame, frame)
	e.Task, e.Dialect, e.Cut = kept.Task, d.options.Dialect.Name, kept.Cut != nil
	if d.options.Redact != nil {
		e.Data, e.Redacted = d.options.Redact(frame)
	}
	return e
}

// digestSize is enough to tell inputs apart. Audits go by the chain, which is whole.
const digestSize = 16

// digest returns the input digest after one more frame.
func (d *Decoder) digest(previous string, frame []byte) string {
	d.scratch = frames.AppendCanonical(append(d.scratch[:0], previous...), frame)
	sum := sha256.Sum256(d.scratch)
	return hex.EncodeToString(sum[:digestSize])
}

// advance moves the latest run past a task-bearing frame.
func (d *Decoder) advance(frame []byte) eventlog.Input {
	input := &d.latest.input
	*input = eventlog.Input{Position: input.Position + 1, Digest: d.digest(input.Digest, frame)}
	return *input
}

// refuse logs that a frame is past a limit. In the input digest, it stands as null.
func (d *Decoder) refuse(line int, reason error) error {
	d.Tally.addRefused(line, reason)
	if d.unplaced = append(d.unplaced, reason); d.latest == nil {
		return nil
	}
	return d.put(appender.Step{Recording: d.latest.Recording})
}

// put passes on a step, after those that waited for it, and then any refusals.
func (d *Decoder) put(step appender.Step) error {
	steps := append(d.doubted, step)
	for _, reason := range d.unplaced {
		refusal := d.event(d.latest, tasklog.EventRefused, codec.MustMarshal(stored.Refused{Reason: reason.Error()}))
		steps = append(steps, appender.Step{Recording: d.latest.Recording, Events: []tasklog.Event{refusal}, Input: d.advance([]byte("null"))})
	}
	d.doubted, d.unplaced = nil, nil
	for _, step := range steps {
		d.list(d.runs[step.Recording.Session])
		if err := d.sink.Put(step); err != nil {
			return err
		}
	}
	return nil
}

// list adds a run to the tally, unless it is there already.
func (d *Decoder) list(run *progress) {
	if !run.listed {
		run.listed = true
		d.Tally.Recordings = append(d.Tally.Recordings, run.Recording)
	}
}

// End says that the input is over. It closes the input's runs, unless closed is nil.
func (d *Decoder) End(closed *stored.Closed) error {
	for _, step := range d.doubted {
		if step.Events != nil {
			d.Tally.OtherFrames, d.Tally.firstKeys = d.Tally.OtherFrames+1, nil // it may have been the first
		}
	}
	d.doubted = nil
	for i, recording := range d.Tally.Recordings {
		run := d.runs[recording.Session]
		step := appender.Step{Recording: recording, Input: run.input, Last: true, Snapshot: d.snapshots}
		if closed != nil {
			data := *closed
			if i == len(d.Tally.Recordings)-1 {
				data.Broken = d.Tally.Broken
			}
			step.Events = []tasklog.Event{d.event(run, tasklog.EventRunClosed, codec.MustMarshal(data))}
		}
		if err := d.sink.Put(step); err != nil {
			return err
		}
	}
	return nil
}
