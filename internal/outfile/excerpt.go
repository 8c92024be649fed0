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

// RedactFunc returns an excerpt without secrets, given the text around it.
type RedactFunc = func(before, excerpt, after string) (string, error)

// Excerpter reads excerpts of a file as it stood at one moment.
type Excerpter struct {
	File io.ReaderAt
	Size int64
	// Finished is true if nothing more is expected to be written.
	Finished bool
	Redact   RedactFunc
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
	// The margins show whether an offset lies within a character.
	data, base, err := e.readAround(start, end, utf8.UTFMax)
	if err != nil {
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

	excerpt := Excerpt{Start: base + int64(from), End: base + int64(to)}
	excerpt.Text, err = e.Text(excerpt.Start, excerpt.End)
	if err != nil || !isAtEnd {
		return excerpt, err
	}
	partial, err := e.Text(excerpt.End, e.Size)
	excerpt.Partial = unfinishedToken().ReplaceAllLiteralString(partial, "")
	return excerpt, err
}

// Text returns what lies between two offsets within the file, as a terminal would show it. A secret is taken out
// even if it begins before start or ends after end.
func (e *Excerpter) Text(start, end int64) (string, error) {
	if start == end {
		return "", nil
	}
	data, base, err := e.readAround(start, end, contextSize)
	if err != nil {
		return "", err
	}
	before := textfmt.Plain(string(data[:start-base]))
	text := textfmt.Plain(string(data[start-base : end-base]))
	after := textfmt.Plain(string(data[end-base:]))
	return e.Redact(before, text, after)
}

// SafeEnd returns the offset up to which a caller may ask for [Excerpter.Text]. That is Size, unless the file is
// still being written and ends in a word that may turn out to be a secret.
func (e *Excerpter) SafeEnd() (int64, error) {
	if e.Finished {
		return e.Size, nil
	}
	tail, _, err := e.readAround(e.Size, e.Size, contextSize)
	return e.Size - int64(len(unfinishedToken().Find(tail))), err
}

// readAround returns the bytes from start to end, with as much of a margin on each side as the file has.
// base is the offset of the first of them.
func (e *Excerpter) readAround(start, end, margin int64) (data []byte, base int64, err error) {
	base = max(start-margin, 0)
	data = make([]byte, min(end+margin, e.Size)-base)
	if _, err := e.File.ReadAt(data, base); err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	return data, base, nil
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
