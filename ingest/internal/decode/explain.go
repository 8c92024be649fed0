package decode

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// This file explains an input without frames: what it held, and what to do about it.

// ErrNoFrames means that an input holds nothing that tasklog knows how to record.
var ErrNoFrames = errors.New("no agent frames found")

// packedFormats are the kinds of file in which people keep logs, by their first bytes.
var packedFormats = []struct{ magic, name, advice string }{
	{"\x1f\x8b", "gzip data", "ingest a file whose name ends in .gz, or pipe it through `gunzip`"},
	{"\x28\xb5\x2f\xfd", "zstd data", "ingest a file whose name ends in .zst, or pipe it through `unzstd`"},
	{"PK\x03\x04", "a zip archive", "unpack it, and ingest the folder"},
}

// NoFrames returns nil if the input had a run, or is in a dialect that needs none. Otherwise it returns
// [ErrNoFrames], with a description of what the input held and, if the cause is known, advice.
func (t *Tally) NoFrames() error {
	if len(t.Recordings) > 0 || (t.sparse && t.envelope == nil) {
		return nil
	}
	for _, format := range packedFormats {
		if strings.HasPrefix(t.firstText, format.magic) {
			return fmt.Errorf("%w: saw %s; %s", ErrNoFrames, format.name, format.advice)
		}
	}
	parts := append([]string{t.describeInput()}, t.advise()...)
	return fmt.Errorf("%w: %s", ErrNoFrames, strings.Join(parts, "; "))
}

// advise returns the sentences that say what to do about an input without frames.
func (t *Tally) advise() []string {
	var sentences []string
	if t.hint != "" {
		sentences = append(sentences, t.hint)
	}
	if t.envelope != nil {
		amongText := t.TextLines+t.Broken > 0
		sentences = append(sentences, t.envelope.advice(amongText))
	}
	// An agent that was not asked for its frames prints its answer, which may quote a little JSON.
	mayBeAnswer := t.TextLines > t.OtherFrames && t.Broken+t.Refused == 0 && !t.sawNUL
	if sentences == nil && mayBeAnswer {
		sentences = append(sentences, registry.HowToEmit())
	}
	return sentences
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
