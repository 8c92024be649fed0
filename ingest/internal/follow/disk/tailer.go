package disk

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// scanBlockSize is how much of a file is read at a time in a backward search for a line end.
const scanBlockSize = 16 << 10

// errReplaced means that a file has to be read again from its start.
var errReplaced = errors.New("the file was truncated or replaced")

// bookmark is the state that is needed to resume reading in the middle of a file. The zero value is the start.
type bookmark struct {
	Offset int64 `json:"offset"`
	// Line is the number of the last line that was read, and Broken counts the broken lines so far.
	Line   int               `json:"line"`
	Broken int               `json:"broken,omitzero"`
	Runs   []decode.Bookmark `json:"runs,omitempty"`
	// Selector is the JSON form of the file's selector.
	Selector jsontext.Value `json:"selector"`
}

// tailer reads a file that is only appended to.
type tailer struct {
	// selector is the decoder's.
	selector source.Selector
	decoder  *decode.Decoder
	// offset is where the next read starts, and line is the number of the last line that was read.
	offset int64
	line   int
	// bookmark is the latest point from which another process could resume. It may lag behind offset.
	bookmark bookmark
}

// newTailer returns a tailer that starts at a bookmark, or at the file's start if the bookmark cannot be used.
func newTailer(sink appender.Sink, options decode.Options, file sessionFile, from bookmark) *tailer {
	t := &tailer{selector: file.dialect.NewSelector(), offset: from.Offset, line: from.Line, bookmark: from}
	// The zero bookmark has no selector to restore.
	if from.Offset > 0 && codec.Unmarshal(from.Selector, &t.selector) != nil {
		return newTailer(sink, options, file, bookmark{})
	}
	options.Opened.Input = filepath.Base(file.Path)
	options.Dialect = file.dialect
	options.Selector = t.selector
	t.decoder = decode.NewDecoder(sink, options)
	t.decoder.Resume(from.Runs)
	t.decoder.Tally.Broken = from.Broken
	return t
}

// readEnd says how far a tailer reads.
type readEnd int

const (
	wholeFile readEnd = iota
	// lastCompleteRow leaves a half-written row for the next read.
	lastCompleteRow
)

// read decodes the rows that have been appended since the last read, within the size that the file was listed with.
// It returns errReplaced if the file no longer continues from where that read ended.
func (t *tailer) read(listed sessionFile, until readEnd) error {
	if listed.Size == t.offset {
		return nil
	}
	if compressed.HasSuffix(listed.Path) {
		return t.readCompressed(listed)
	}
	file, err := os.Open(listed.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if listed.Size < t.offset || !isRowBoundary(file, t.offset) {
		return errReplaced
	}
	end := listed.Size
	if until == lastCompleteRow {
		end = endOfCompleteRows(file, t.offset, listed.Size)
	}
	var text io.Reader = io.NewSectionReader(file, t.offset, end-t.offset)
	// Converting the encoding costs a copy, and changes nothing in a file that has no byte order mark.
	mayHaveByteOrderMark := t.offset == 0 && string(readRange(file, 0, 1)) != "{"
	if mayHaveByteOrderMark {
		text = frames.AsUTF8(text)
	}
	if err := t.decodeRows(text); err != nil {
		return err
	}
	t.offset = end
	return nil
}

// readCompressed decodes the whole of a compressed file, which cannot be entered in the middle. If the file is
// damaged, it decodes the rows before the damage and returns [compressed.ErrDamaged].
func (t *tailer) readCompressed(listed sessionFile) error {
	if t.offset > 0 {
		return errReplaced
	}
	file, err := compressed.Open(listed.Path, io.Discard)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := t.decodeRows(frames.AsUTF8(file)); err != nil {
		return err
	}
	t.offset = listed.Size
	return file.Err()
}

// decodeRows gives all of text to the decoder, with line numbers that count from the start of the file.
func (t *tailer) decodeRows(text io.Reader) error {
	reader := frames.NewReader(text)
	linesBefore := t.line
	for {
		piece, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		piece.Line += linesBefore
		t.line = piece.Line
		if err := t.decoder.Add(piece); err != nil {
			return err
		}
	}
}

// advanceBookmark moves the bookmark to the current offset, if the selector can be resumed from there.
func (t *tailer) advanceBookmark() {
	selector, isResumable := t.selector.(source.Resumable)
	if !isResumable || !selector.CanCheckpoint() || t.offset == t.bookmark.Offset {
		return
	}
	t.bookmark = bookmark{
		Offset:   t.offset,
		Line:     t.line,
		Broken:   t.decoder.Tally.Broken,
		Runs:     t.decoder.Bookmarks(),
		Selector: codec.MustMarshal(selector),
	}
}

// readRange returns as many of the bytes from start to end as can be read. It ignores errors, because they
// occur again when the rows are read.
func readRange(file io.ReaderAt, start, end int64) []byte {
	data := make([]byte, end-start)
	n, _ := file.ReadAt(data, start)
	return data[:n]
}

// isRowBoundary reports whether an offset is the start of the file, or follows a byte with which a row can end.
func isRowBoundary(file io.ReaderAt, offset int64) bool {
	return offset <= 0 || bytes.ContainsAny(readRange(file, offset-1, offset), "}\r\n")
}

// endOfCompleteRows returns the offset after the last complete row between start and size. A row is complete
// if a line end follows it, or if it is valid JSON without one.
func endOfCompleteRows(file io.ReaderAt, start, size int64) int64 {
	end := endOfLastLine(file, start, size)
	restMayBeRow := size-end <= frames.MaxSize && string(readRange(file, size-1, size)) == "}"
	if restMayBeRow && jsontext.Value(readRange(file, end, size)).IsValid() {
		return size
	}
	return end
}

// endOfLastLine returns the offset after the last line end between start and size, or start if there is none.
func endOfLastLine(file io.ReaderAt, start, size int64) int64 {
	for blockEnd := size; blockEnd > start; blockEnd -= scanBlockSize {
		blockStart := max(blockEnd-scanBlockSize, start)
		if i := bytes.LastIndexAny(readRange(file, blockStart, blockEnd), "\r\n"); i >= 0 {
			return blockStart + int64(i) + 1
		}
	}
	return start
}
