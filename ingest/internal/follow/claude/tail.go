package claude

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// bookmark is all it takes to go on reading a file from the middle.
type bookmark struct {
	Offset int64             `json:"offset"`
	Line   int               `json:"line"`
	Broken int               `json:"broken,omitzero"`
	Runs   []decode.Bookmark `json:"runs,omitempty"`
	// Selector is the JSON form of the file's selector.
	Selector jsontext.Value `json:"selector"`
}

// tail reads a file that only grows. One of its two selectors is set.
type tail struct {
	transcript *claude.TranscriptSelector
	journal    *claude.JournalSelector
	decoder    *decode.Decoder
	offset     int64
	line       int
	// rested is the latest place from which another process could go on.
	rested bookmark
}

// newTail starts on a file at a bookmark, which may be zero.
func newTail(sink appender.Sink, options decode.Options, f file, from bookmark) *tail {
	t := &tail{offset: from.Offset, line: from.Line, rested: from}
	var err error
	if options.Opened.Input = filepath.Base(f.name); f.role == journal {
		t.journal = &claude.JournalSelector{}
		options.Dialect, options.Selector, err = claude.Journal, t.journal, codec.Unmarshal(from.Selector, t.journal)
	} else {
		t.transcript = &claude.TranscriptSelector{InWorkflow: f.role == workflowTranscript}
		options.Dialect, options.Selector, err = claude.Transcript, t.transcript, codec.Unmarshal(from.Selector, t.transcript)
	}
	if err != nil && from.Offset > 0 {
		return newTail(sink, options, f, bookmark{})
	}
	t.decoder = decode.NewDecoder(sink, options)
	t.decoder.Resume(from.Runs)
	t.decoder.Tally.Broken = from.Broken
	return t
}

var errReplaced = errors.New("the file no longer goes on from where it was left")

// read takes what the file has gained. If more is to come, a half-written last row is left for then.
func (t *tail) read(f file, more bool) error {
	if f.Size == t.offset {
		return nil
	}
	opened, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer opened.Close()
	if t.offset > 0 && (f.Size < t.offset || !bytes.ContainsAny(readAt(opened, t.offset-1, t.offset), "}\r\n")) {
		return errReplaced
	}
	end := f.Size
	if more {
		end = endOfWholeRows(opened, t.offset, end)
	}
	var text io.Reader = io.NewSectionReader(opened, t.offset, end-t.offset)
	// Decoding costs a copy, and changes nothing in a file that has no byte order mark.
	if t.offset == 0 && string(readAt(opened, 0, 1)) != "{" {
		text = frames.Decode(text)
	}
	for reader, before := frames.NewReader(text), t.line; ; {
		piece, err := reader.Next()
		if errors.Is(err, io.EOF) {
			t.offset = end
			return nil
		} else if err != nil {
			return err
		}
		piece.Line += before
		t.line = piece.Line
		if err := t.decoder.Add(piece); err != nil {
			return err
		}
	}
}

// readAt returns as much of a stretch as there is. Any error recurs when the rows are read.
func readAt(file io.ReaderAt, from, to int64) []byte {
	data := make([]byte, to-from)
	n, _ := file.ReadAt(data, from)
	return data[:n]
}

// endOfWholeRows returns where the last line ends, or the size if what follows it is a whole row too.
func endOfWholeRows(file io.ReaderAt, from, size int64) int64 {
	const step = 16 << 10
	end := from
	for to := size; to > from && end == from; to -= step {
		start := max(to-step, from)
		if at := bytes.LastIndexAny(readAt(file, start, to), "\r\n"); at >= 0 {
			end = start + int64(at) + 1
		}
	}
	if size-end <= frames.MaxSize && string(readAt(file, size-1, size)) == "}" && jsontext.Value(readAt(file, end, size)).IsValid() {
		return size
	}
	return end
}

// rest moves the bookmark up to where reading has come, if it can.
func (t *tail) rest() {
	if t.offset == t.rested.Offset || t.transcript != nil && !t.transcript.Resting() {
		return
	}
	t.rested = bookmark{Offset: t.offset, Line: t.line, Broken: t.decoder.Tally.Broken, Runs: t.decoder.Bookmarks()}
	if t.transcript != nil {
		t.rested.Selector = codec.MustMarshal(t.transcript)
	} else {
		t.rested.Selector = codec.MustMarshal(t.journal)
	}
}
