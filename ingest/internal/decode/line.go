package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file decides which frames of a line are stored. Most of an agent's output is not task-bearing, so
// a line is parsed only if a quick look at its bytes, called skimming, says that it may be.

// maxUnrecognized is how many objects in no known dialect are parsed. After that many, only lines that
// contain "type" or "tasklog" are, because every frame that shows a dialect has one of those members.
const maxUnrecognized = 1000

// A sample of the lines that are skipped unparsed is checked for a second dialect, and for envelopes.
const (
	// denseSampleEvery is the interval between samples among the first denseSampleLines skipped lines.
	denseSampleEvery = 16
	denseSampleLines = 4096
	// sparseSampleEvery is the interval after those, so that the check costs little in a long input.
	sparseSampleEvery = 256
	// maxSampleSize is the most bytes in a line that is sampled.
	maxSampleSize = 4096
)

// Add decodes the next piece of the input. It fails only if the sink or [Options.Precheck] does.
func (d *Decoder) Add(piece frames.Piece) error {
	text := frames.Find(piece.Text)
	startsWithText := len(text) < len(piece.Text)
	if startsWithText && d.selector == nil && d.Tally.hint == "" {
		d.Tally.hint = registry.TextHint(piece.Text)
	}
	if text == nil {
		d.Tally.addText(piece)
		return nil
	}
	if piece.TooLong {
		return d.addTooLong(piece, text)
	}
	if d.options.Watch != nil {
		d.options.Watch(text)
	}

	// A selector may hold back a copy of what it skims, so addFrames must know whether it has seen the line.
	skimmed := false
	wanted := true
	switch {
	case d.selector == nil:
		wanted = d.Tally.OtherFrames < maxUnrecognized || mentionsType(text)
	case bytes.HasSuffix(text, []byte("}")):
		// A line with any other ending is always parsed, so that one that was cut short counts as broken.
		skimmed = true
		wanted = d.selector.Skim(text)
	}
	if !wanted {
		d.skipUnparsed(piece, text)
		return nil
	}
	return d.addFrames(piece, text, skimmed)
}

// mentionsType reports whether text may have a member that says what kind of frame it is.
func mentionsType(text []byte) bool {
	return bytes.Contains(text, []byte(`"type"`)) || bytes.Contains(text, []byte(`"tasklog"`))
}

// addTooLong handles a line that exceeds the size limit, given its start. The line is refused if it may
// be task-bearing, and otherwise skipped like any other.
func (d *Decoder) addTooLong(piece frames.Piece, start []byte) error {
	mayBearTask := d.selector == nil || d.selector.Skim(start)
	if mayBearTask {
		return d.refuse(piece.Line, frames.ErrTooLong)
	}
	d.skipUnparsed(piece, start)
	return nil
}

// skipUnparsed counts a line that is not worth parsing.
func (d *Decoder) skipUnparsed(piece frames.Piece, text []byte) {
	d.Tally.OtherFrames++
	if d.shouldSample(text) {
		object := wire.Split(text)
		d.noteSecondDialect(piece.Line, object)
		d.noteEnvelope(piece, object)
	}
}

// shouldSample reports whether to check the line that was just skipped.
func (d *Decoder) shouldSample(text []byte) bool {
	if d.selector == nil || len(text) > maxSampleSize {
		return false
	}
	if bytes.HasPrefix(text, []byte(`{"tasklog"`)) {
		return true // A program may put a few open frames among the output of an agent that it runs.
	}
	skipped := d.Tally.OtherFrames
	// A short input of envelopes must not pass for one without tasks. In a file that is where its agent keeps
	// its own, the first line is enough to tell.
	isInAgentsFolder := d.options.Selector != nil
	isEarly := skipped == 1 || (skipped < denseSampleEvery && !isInAgentsFolder)
	if d.current == nil && isEarly {
		return true
	}
	if skipped < denseSampleLines {
		return skipped%denseSampleEvery == 0
	}
	return skipped%sparseSampleEvery == 0
}

// addFrames parses and adds each frame in text, which is the piece from its first object on.
// lineSkimmed is true if the selector has skimmed text as a whole, and wants it.
func (d *Decoder) addFrames(piece frames.Piece, text []byte, lineSkimmed bool) error {
	for text != nil {
		frame, rest, parseErr := frames.Take(text)
		var err error
		switch {
		case errors.Is(parseErr, frames.ErrBroken) && d.mayBeFrame(piece, text, lineSkimmed):
			d.Tally.addBroken(piece, text)
		case errors.Is(parseErr, frames.ErrBroken):
			d.Tally.addText(piece)
		case parseErr != nil:
			err = d.refuse(piece.Line, parseErr)
		default:
			// The selector's answer for the line holds for a frame only if that frame is the whole line.
			frameSkimmed := lineSkimmed && len(rest) == 0
			err = d.addFrame(piece, frame, frameSkimmed)
		}
		if err != nil {
			return err
		}
		text = frames.Find(rest)
		lineSkimmed = false
	}
	return nil
}

// mayBeFrame reports whether text, which ends a piece and is not valid JSON, is a broken frame rather than a
// message that quotes some JSON. skimmed is true if the selector has skimmed text already, and wants it.
func (d *Decoder) mayBeFrame(piece frames.Piece, text []byte, skimmed bool) bool {
	switch {
	case !piece.InLog:
		startsLine := len(text) == len(piece.Text)
		return startsLine || mentionsType(text)
	// A log has the scripts and the output of other programs too, so its text needs a closer look.
	case d.selector != nil:
		return mentionsType(text) && (skimmed || d.selector.Skim(text))
	default:
		dialect, _ := registry.Recognize(wire.Split(text))
		return dialect != nil
	}
}

// addFrame asks the selector what to store for one valid, compact frame, and passes that on.
// skimmed is true if the selector has skimmed the frame already, and wants it.
func (d *Decoder) addFrame(piece frames.Piece, frame []byte, skimmed bool) error {
	object := wire.Split(frame)
	if d.selector == nil {
		if err := d.detectDialect(object); err != nil {
			return err
		}
	}
	if d.selector == nil {
		d.Tally.addOther(object)
		d.noteEnvelope(piece, object)
		return nil
	}

	var selection source.Selection
	if skimmed || d.selector.Skim(frame) {
		selection = d.selector.Select(object)
	}
	d.sink.add(d.options.Dialect, selection)
	belongsToRun := selection.Session != ""
	if selection.Refusal != nil && !belongsToRun {
		return d.refuse(piece.Line, selection.Refusal)
	}
	taskBearing := belongsToRun && (len(selection.Keep) > 0 || selection.Refusal != nil)
	if !taskBearing {
		d.Tally.addOther(object)
		d.noteSecondDialect(piece.Line, object)
	}
	if !belongsToRun {
		d.noteEnvelope(piece, object)
		return nil
	}
	if taskBearing && piece.Masked {
		d.Tally.noteMask(piece.Line)
	}
	d.Tally.brokenBeforeFrame = d.Tally.Broken > 0
	d.Tally.caveat = ""
	if piece.InArray {
		d.Tally.caveat = selection.ArrayCaveat
	}
	return d.addSelection(piece, frame, selection)
}

// detectDialect sets the input's dialect if the frame shows one. If it does not, the tally keeps the
// first hint at what the input is instead.
func (d *Decoder) detectDialect(frame wire.Object) error {
	dialect, hint := registry.Recognize(frame)
	d.Tally.hint = cmp.Or(d.Tally.hint, hint)
	if dialect == nil {
		return nil
	}
	d.setDialect(dialect)
	if dialect.Strict && d.options.Precheck != nil {
		return d.options.Precheck()
	}
	return nil
}

// noteSecondDialect adds a note to the tally if a skipped frame is in another dialect than its input.
// An input gets at most one such note.
func (d *Decoder) noteSecondDialect(line int, frame wire.Object) {
	if d.Tally.notedSecondDialect || d.options.Dialect.Recognize(frame) {
		return
	}
	second, _ := registry.Recognize(frame)
	if second == nil {
		return
	}
	d.Tally.notedSecondDialect = true
	d.Tally.Notes = append(d.Tally.Notes, fmt.Sprintf("line %d is in the format %s, but the input began as %s; "+
		"such lines are skipped, so record each format from a file of its own", line, second.Name, d.options.Dialect.Name))
}
