package decode

import (
	"bytes"
	"fmt"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	// maxNotes is how many broken or refused lines of one input are reported one by one.
	maxNotes = 5
	// maxQuotedText and maxQuotedKeys bound how much of an input [Tally.NoFrames] quotes.
	maxQuotedText = 60
	maxQuotedKeys = 5
)

// Tally counts what an input held.
type Tally struct {
	// Recordings are the input's runs, in the order of their first frames.
	Recordings []*appender.Recording
	// OtherFrames counts the frames that were skipped because they say nothing about tasks.
	OtherFrames int
	// TextLines counts the lines that are not JSON.
	TextLines int
	// Broken counts the lines that start like a frame but are not valid JSON.
	Broken int
	// Refused counts the frames that exceed a limit or are not valid.
	Refused int
	// Notes describes the first few broken lines and refused frames, and whatever else the user should know.
	Notes []string

	// sparse is true if the input is in a dialect in which it is ordinary to have no run.
	sparse bool
	// strict and originMayRepeat are those of the input's dialect.
	strict, originMayRepeat bool
	// firstLoss describes the first line that is broken or refused.
	firstLoss string
	// brokenBeforeFrame is true once a frame has followed a broken line, so that line is not just an unfinished last one.
	brokenBeforeFrame bool
	// notedSecondDialect is true once Notes reports a frame in a second dialect.
	notedSecondDialect bool
	// notedMask is true once Notes reports a frame with a masked value.
	notedMask bool
	// caveat becomes a note if the input ends here. See [source.Selection.ArrayCaveat].
	caveat string

	// The remaining fields serve only to explain an input without frames.

	// hint is an agent's explanation of what the input is, and of what to record instead.
	hint string
	// envelope says where the input's objects hold frames. It is nil if none was seen to.
	envelope *envelope
	// firstText is the start of the first text line, and sawNUL is true if it has a NUL byte.
	firstText string
	sawNUL    bool
	// firstKeys holds the first few keys of the first skipped frame, quoted.
	firstKeys []string
}

func (t *Tally) addText(piece frames.Piece) {
	t.TextLines++
	if t.TextLines == 1 {
		start := piece.Text[:min(len(piece.Text), maxQuotedText)]
		t.firstText = string(start)
		t.sawNUL = bytes.IndexByte(start, 0) >= 0
	}
}

func (t *Tally) addOther(frame wire.Object) {
	t.OtherFrames++
	if t.OtherFrames == 1 {
		for _, member := range frame[:min(len(frame), maxQuotedKeys)] {
			t.firstKeys = append(t.firstKeys, fmt.Sprintf("%.30q", member.Name))
		}
	}
}

// addBroken counts a piece whose end, given as text, starts like a frame but is not valid JSON.
func (t *Tally) addBroken(piece frames.Piece, text []byte) {
	t.Broken++
	if piece.InLog && frames.HasMask(text) {
		t.addNote("line %d is not valid JSON; the log may have masked a part of it as ***", piece.Line)
		return
	}
	t.addNote("line %d is not valid JSON; it may have been cut short", piece.Line)
}

func (t *Tally) addRefused(line int, reason error) {
	t.Refused++
	t.addNote("line %d was refused: %v", line, reason)
}

// noteMask adds a note about the first task-bearing frame in which the log masked a value.
func (t *Tally) noteMask(line int) {
	if !t.notedMask {
		t.notedMask = true
		t.Notes = append(t.Notes, fmt.Sprintf("line %d starts a frame in which the log masked a value as ***; such values are unknown", line))
	}
}

// noteCaveat adds the caveat that holds at the end of the input, if there is one.
func (t *Tally) noteCaveat() {
	if t.caveat != "" {
		t.Notes = append(t.Notes, t.caveat)
	}
}

// addNote adds a note about a line that is lost, unless there are maxNotes already.
func (t *Tally) addNote(format string, args ...any) {
	if len(t.Notes) < maxNotes {
		t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
	}
	if t.firstLoss == "" {
		t.firstLoss = fmt.Sprintf(format, args...)
	}
}
