package outfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sync"
	"unicode/utf8"

	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

const (
	// MaxExcerpt is the most bytes of a file that one excerpt covers.
	MaxExcerpt = 256 << 10
	// contextSize is how much of the file on each side of an excerpt is searched for secrets. It is more than the
	// size of a private key.
	contextSize = 32 << 10
)

// Excerpt is a stretch of an output file as a terminal would show it, without secrets.
type Excerpt struct {
	// Text is what lies between the offsets Start and End. It ends with a line, unless that line is longer than
	// [MaxExcerpt] or is the last of a finished file.
	Text       string
	Start, End int64
	// Partial is the line that is still being written, if that follows Text.
	Partial string
}

// Excerpter reads excerpts of a file as it stood at one moment.
type Excerpter struct {
	File io.ReaderAt
	Size int64
	// Finished is true if nothing more is expected to be written.
	Finished bool
	// Redact returns an excerpt without secrets, given the text around it.
	Redact func(before, excerpt, after string) (string, error)
}

// Before returns the last lines before an offset, or as much of them as an excerpt holds.
func (e *Excerpter) Before(offset int64, lines int) (Excerpt, error) {
	end := min(offset, e.Size)
	earliest := max(end-MaxExcerpt, 0)
	start, err := startOfLastLines(io.NewSectionReader(e.File, earliest, end-earliest), end-earliest, lines)
	if err != nil {
		return Excerpt{}, err
	}
	return e.between(earliest+start, end, end < e.Size)
}

// After returns as much as an excerpt holds of what follows an offset, which must be within the file.
func (e *Excerpter) After(offset int64) (Excerpt, error) {
	return e.between(offset, min(offset+MaxExcerpt, e.Size), false)
}

// between reads from start to end or, unless exactEnd is true, to the end of the last line before it.
func (e *Excerpter) between(start, end int64, exactEnd bool) (Excerpt, error) {
	base := max(start-contextSize, 0)
	data := make([]byte, min(end+contextSize, e.Size)-base)
	if _, err := e.File.ReadAt(data, base); err != nil && !errors.Is(err, io.EOF) {
		return Excerpt{}, err
	}
	from := startOfRune(data, int(start-base))
	to := startOfRune(data, int(end-base))

	// An unfinished line is left for the next excerpt, unless none would hold it or it will never be finished.
	isAtEnd := end == e.Size
	afterLines := from + bytes.LastIndexByte(data[from:to], '\n') + 1
	isOverlong := afterLines == from && end-start == MaxExcerpt
	isComplete := isAtEnd && e.Finished
	if !isOverlong && !isComplete && !exactEnd {
		to = afterLines
	}

	before := textfmt.Plain(string(data[:from]))
	text := textfmt.Plain(string(data[from:to]))
	after := textfmt.Plain(string(data[to:]))
	excerpt := Excerpt{Start: base + int64(from), End: base + int64(to)}
	var err error
	if text != "" {
		excerpt.Text, err = e.Redact(before, text, after)
	}
	if err == nil && isAtEnd && after != "" {
		excerpt.Partial, err = e.Redact(before+text, after, "")
		excerpt.Partial = unfinishedToken().ReplaceAllLiteralString(excerpt.Partial, "")
	}
	return excerpt, err
}

// unfinishedToken matches what may be the start of a secret that is not yet long enough to be recognized.
var unfinishedToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w[\w+/=-]{7,}$`) })

// startOfRune moves an index back to the start of the character that it lies in.
func startOfRune(data []byte, index int) int {
	for i := index; i >= 0 && i > index-utf8.UTFMax; i-- {
		if i == len(data) || utf8.RuneStart(data[i]) {
			return i
		}
	}
	return index
}
