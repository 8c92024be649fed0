package bundle

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Magic is how every bundle starts.
const Magic = `{"tasklog_bundle":`

// maxLine leaves room for the largest frame to have grown by redaction and by base64.
const maxLine = 4 * frames.MaxSize

var errNewerFormat = errors.New("the bundle is in a newer format than this tasklog reads; upgrade tasklog")

// Read verifies a file to its end, and gives each event to visit, if that is not nil, once the file
// is known to be sound up to there. If the file is not as it was written, the error is a [*Flaw].
func Read(file io.Reader, visit func(*tasklog.Event) error) (*Summary, error) {
	buffered := bufio.NewReaderSize(file, 16<<10)
	if start, err := buffered.Peek(len(Magic)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if string(start) != Magic {
		return nil, &Flaw{Line: 1, What: notABundle(start)}
	}
	lines := bufio.NewScanner(buffered)
	lines.Buffer(nil, maxLine)
	lines.Split(withLineEnd)
	r := reader{sums: newSums()}
	for lines.Scan() {
		e, err := r.add(lines.Bytes())
		if err == nil && e != nil && visit != nil {
			err = visit(e)
		}
		if err != nil {
			return nil, cmp.Or(lines.Err(), err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, &Flaw{Line: r.line + 1, What: fmt.Sprintf("it is longer than %d MiB", maxLine>>20)}
	case err != nil:
		return nil, err
	case !r.ended:
		return nil, r.flaw("the file was cut off after this line")
	}
	r.Digest = r.digest()
	return &r.Summary, nil
}

func withLineEnd(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func notABundle(start []byte) string {
	switch text := string(start); {
	case text == "":
		return "the file is empty"
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return "the file is compressed; pipe it through `gunzip`"
	case bytes.HasPrefix(start, []byte("\xef\xbb\xbf")), bytes.HasPrefix(start, []byte("\xff\xfe")), bytes.HasPrefix(start, []byte("\xfe\xff")):
		return "the file starts with a byte order mark, so it was saved as text in another encoding; copy it byte for byte"
	default:
		return fmt.Sprintf("it starts %q, and a bundle starts %s", text, Magic)
	}
}

type reader struct {
	Summary
	sums
	chains chains
	line   int
	ended  bool
}

func (r *reader) flaw(format string, args ...any) *Flaw {
	return &Flaw{Line: r.line, What: fmt.Sprintf(format, args...)}
}

// add takes the next line with its line end, and returns the event in it, if any.
func (r *reader) add(text []byte) (*tasklog.Event, error) {
	r.line++
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return nil, r.flaw("a blank line was added")
	case r.ended:
		return nil, r.flaw("text was added after the end of the bundle")
	case bytes.HasSuffix(text, []byte("\r\n")):
		return nil, r.flaw("its line end was changed to CRLF; copy the file byte for byte, or convert it back with `dos2unix`")
	case !bytes.HasSuffix(text, []byte("\n")):
		return nil, r.flaw("the file was cut off in this line")
	}
	cut := max(len(text)-endingSize, 0)
	summed := bytes.Equal(r.ending(text[:cut]), text[cut:])
	var l line
	if err := codec.Unmarshal(text, &l); err != nil {
		return nil, r.flaw("it was changed, and is no longer a line of a bundle")
	}
	if r.line == 1 && summed && l.Format > lossFormat {
		return nil, errNewerFormat
	}
	// A chain says better what happened than a sum does.
	e, flaw := r.place(&l)
	switch {
	case flaw != nil:
		return nil, flaw
	case !summed:
		return nil, r.flaw("it was changed or moved, or the line before it was removed")
	}
	return e, nil
}

// place checks that a line may come next.
func (r *reader) place(l *line) (*tasklog.Event, *Flaw) {
	switch {
	case r.line == 1 && (l.Format == plainFormat || l.Format == lossFormat):
		r.Header = l.Header
	case r.line == 1:
		return nil, r.flaw("the header was changed")
	case l.Event != nil && r.Heads == nil && !r.ManifestOnly && l.Event.Type != tasklog.EventErased:
		e := &l.Event.Event
		e.Data = []byte(l.Event.Data)
		if e.Data == nil {
			e.Data = l.Event.Bytes
		}
		err := r.chains.add(e)
		if isBreak(err) && r.Format == lossFormat {
			err = nil
		}
		if err == nil && r.chains.head(eventlog.RunOf(e)).Events == 0 {
			err = fmt.Errorf("a %s event comes before the run's first", e.Type)
		}
		if err != nil {
			return nil, &Flaw{Line: r.line, Run: fmt.Sprintf("%.16s", e.Run), What: err.Error()}
		}
		r.Events++
		return e, nil
	case l.Head != nil:
		if i := len(r.Heads); !r.ManifestOnly && (i >= len(r.chains.heads) || r.chains.heads[i] != *l.Head) {
			return nil, r.flaw("%s", mismatch(*l.Head, r.chains.head(l.Head.Run)))
		}
		r.Heads = append(r.Heads, *l.Head)
	case l.End != nil:
		if b := r.chains.firstBreak(); b != nil {
			return nil, &Flaw{Run: b.Run.ID, What: b.Error()}
		}
		if *l.End != (totals{len(r.Heads), r.Events}) || len(r.Heads) < len(r.chains.heads) {
			return nil, r.flaw("the bundle was written with %d runs and %d events, and now has %d and %d", l.End.Runs, l.End.Events, len(r.Heads), r.Events)
		}
		r.ended = true
	default:
		return nil, r.flaw("it does not belong here, so it was changed, moved or added")
	}
	return nil, nil
}

// mismatch says how the events of a run differ from its head in a manifest.
func mismatch(want, got Head) string {
	switch {
	case got.Events != want.Events:
		return fmt.Sprintf("the manifest has run %.16s with %d events, and %d were found", want.ID, want.Events, got.Events)
	case got.Chain != want.Chain:
		return fmt.Sprintf("the manifest has another chain for run %.16s", want.ID)
	}
	return "the manifest is out of order, or lacks a run"
}
