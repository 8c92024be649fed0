package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	// maxNotes is how many broken or refused lines of one input are reported one by one.
	maxNotes = 5
	// maxQuotedText and maxQuotedKeys bound how much of an input [Tally.NoFrames] quotes.
	maxQuotedText = 60
	maxQuotedKeys = 5
)

// ErrNoFrames means that an input holds nothing that tasklog knows how to record.
var ErrNoFrames = errors.New("no agent frames found")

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
	// Refused counts the frames that exceed a limit.
	Refused int
	// Notes describes the first few broken lines and refused frames, and the first frame in a second dialect.
	Notes []string

	// sparse is true if the input is in a dialect in which it is ordinary to have no run.
	sparse bool
	// notedSecondDialect is true once Notes reports a frame in a second dialect.
	notedSecondDialect bool
	// caveat becomes a note if the input ends here. See [source.Selection.ArrayCaveat].
	caveat string

	// The remaining fields serve only to explain an input without frames.

	// advice is a dialect's hint at what to record instead.
	advice string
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

// addBroken counts a piece whose end, given as text, starts like an object but is not valid JSON.
// A log message that merely quotes some JSON counts as a text line instead.
func (t *Tally) addBroken(piece frames.Piece, text []byte) {
	startsMidLine := len(text) < len(piece.Text)
	if startsMidLine && !mentionsType(text) {
		t.addText(piece)
		return
	}
	t.Broken++
	t.addNote("line %d is not valid JSON; it may have been cut short", piece.Line)
}

func (t *Tally) addRefused(line int, reason error) {
	t.Refused++
	t.addNote("line %d was refused: %v", line, reason)
}

// noteCaveat adds the caveat that holds at the end of the input, if there is one.
func (t *Tally) noteCaveat() {
	if t.caveat != "" {
		t.Notes = append(t.Notes, t.caveat)
	}
}

// addNote adds a note, unless there are maxNotes already.
func (t *Tally) addNote(format string, args ...any) {
	if len(t.Notes) < maxNotes {
		t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
	}
}

// NoFrames returns nil if the input had a run, or is in a dialect that needs none. Otherwise it returns
// [ErrNoFrames], with a description of what the input held and advice on what to record instead.
func (t *Tally) NoFrames() error {
	if len(t.Recordings) > 0 || t.sparse {
		return nil
	}
	advice := cmp.Or(t.advice, registry.HowToEmit())
	return fmt.Errorf("%w: %s; %s", ErrNoFrames, t.describeInput(), advice)
}

// describeInput says what an input without frames held.
func (t *Tally) describeInput() string {
	var seen []string
	if t.OtherFrames > 0 {
		objects := plural(t.OtherFrames, "JSON object")
		if t.firstKeys != nil {
			objects += fmt.Sprintf(" (the first has the keys %s)", strings.Join(t.firstKeys, ", "))
		}
		seen = append(seen, objects)
	}
	if t.sawNUL {
		seen = append(seen, "NUL bytes, as in a compressed or binary file, or in UTF-16 without a byte order mark")
	} else if t.TextLines > 0 {
		seen = append(seen, fmt.Sprintf("%s (the first starts %q)", plural(t.TextLines, "text line"), t.firstText))
	}
	if unusable := t.Broken + t.Refused; unusable > 0 {
		seen = append(seen, fmt.Sprintf("%s (%s)", plural(unusable, "unusable frame"), t.Notes[0]))
	}
	if len(seen) == 0 {
		return "the input is empty"
	}
	return "saw " + strings.Join(seen, " and ")
}

// plural returns a count with its noun, such as "2 text lines".
func plural(count int, noun string) string { return english.Plural(count, noun, "") }
