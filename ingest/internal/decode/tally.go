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

// maxNotes is how many lines of one input are reported one by one.
const maxNotes = 5

// Tally is what was seen in an input.
type Tally struct {
	// Recordings are the input's runs, in order of their first frames.
	Recordings []*appender.Recording
	// OtherFrames counts frames that say nothing of tasks, and Text the lines that are not JSON.
	OtherFrames, TextLines int
	// Broken counts lines that start like a frame and are not valid, Refused frames past a limit.
	Broken, Refused int
	// Notes describes the first few broken lines and refused frames.
	Notes []string

	// sparse is true if the input is in a dialect in which it is ordinary to have no run.
	sparse bool
	// mixed is true once a frame in a second dialect has been reported.
	mixed bool
	// What follows explains an input without frames.
	advice    string
	firstText string
	firstKeys []string
	sawNUL    bool
}

func (t *Tally) addText(piece frames.Piece) {
	if t.TextLines++; t.TextLines == 1 {
		head := piece.Text[:min(len(piece.Text), 60)]
		t.firstText, t.sawNUL = string(head), bytes.IndexByte(head, 0) >= 0
	}
}

func (t *Tally) addOther(frame wire.Object) {
	if t.OtherFrames++; t.OtherFrames == 1 {
		for _, member := range frame[:min(len(frame), 5)] {
			t.firstKeys = append(t.firstKeys, fmt.Sprintf("%.30q", member.Name))
		}
	}
}

// addBroken counts text that is not valid JSON. A message that merely quotes some is just text.
func (t *Tally) addBroken(piece frames.Piece, text []byte) {
	if len(text) < len(piece.Text) && !bytes.Contains(text, []byte(`"type"`)) {
		t.addText(piece)
		return
	}
	t.Broken++
	t.note("line %d is not valid JSON; it may have been cut short", piece.Line)
}

func (t *Tally) addRefused(line int, reason error) {
	t.Refused++
	t.note("line %d was refused: %v", line, reason)
}

func (t *Tally) note(format string, args ...any) {
	if len(t.Notes) < maxNotes {
		t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
	}
}

// ErrNoFrames means that an input holds nothing that tasklog knows how to record.
var ErrNoFrames = errors.New("no agent frames found")

// NoFrames returns an error that says what the input held, or nil if it had a run or needs none.
func (t *Tally) NoFrames() error {
	if len(t.Recordings) > 0 || t.sparse {
		return nil
	}
	var seen []string
	if t.OtherFrames > 0 && t.firstKeys == nil {
		seen = append(seen, count(t.OtherFrames, "JSON object"))
	} else if t.OtherFrames > 0 {
		seen = append(seen, fmt.Sprintf("%s (the first has the keys %s)", count(t.OtherFrames, "JSON object"), strings.Join(t.firstKeys, ", ")))
	}
	if t.sawNUL {
		seen = append(seen, "NUL bytes, as in a compressed or binary file, or in UTF-16 without a byte order mark")
	} else if t.TextLines > 0 {
		seen = append(seen, fmt.Sprintf("%s (the first starts %q)", count(t.TextLines, "text line"), t.firstText))
	}
	if t.Broken+t.Refused > 0 {
		seen = append(seen, fmt.Sprintf("%s (%s)", count(t.Broken+t.Refused, "unusable frame"), t.Notes[0]))
	}
	what := "the input is empty"
	if seen != nil {
		what = "saw " + strings.Join(seen, " and ")
	}
	advice := cmp.Or(t.advice, registry.HowToEmit())
	return fmt.Errorf("%w: %s; %s", ErrNoFrames, what, advice)
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }
