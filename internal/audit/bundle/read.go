package bundle

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// maxLine leaves room for the largest frame to have grown by redaction and by base64.
const maxLine = 4 * frames.MaxSize

var errNewerFormat = errors.New("the bundle is in a newer format than this tasklog reads; upgrade tasklog")

// Read verifies a file to its end. If visit is not nil, Read calls it with each event once the file has
// been verified up to that event. If the file is not as it was written, the error is a [*Flaw].
func Read(file io.Reader, visit func(*tasklog.Event) error) (*Summary, error) {
	buffered := bufio.NewReaderSize(file, 16<<10)
	start, err := buffered.Peek(len(Magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(start) != Magic {
		return nil, &Flaw{Line: 1, What: explainWrongStart(string(start))}
	}

	scanner := bufio.NewScanner(buffered)
	scanner.Buffer(nil, maxLine)
	scanner.Split(scanLinesWithEnds)
	parser := parser{hash: newFileHash()}
	for scanner.Scan() {
		event, err := parser.addLine(scanner.Bytes())
		if event != nil && visit != nil {
			err = visit(event)
		}
		if err != nil {
			// A failed read cuts the last line short. That is not a flaw of the file.
			return nil, cmp.Or(scanner.Err(), err)
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, &Flaw{Line: parser.lineNumber + 1, What: fmt.Sprintf("it is longer than %d MiB", maxLine>>20)}
	case err != nil:
		return nil, err
	case !parser.ended:
		return nil, parser.flawf("the file was cut off after this line")
	}
	parser.summary.Digest = parser.hash.digest()
	return &parser.summary, nil
}

// scanLinesWithEnds is like [bufio.ScanLines], but it keeps the line ends, which the sums cover.
func scanLinesWithEnds(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// explainWrongStart gives the likely reason why a file does not start with [Magic].
func explainWrongStart(start string) string {
	const gzipMagic, utf8Mark, utf16LEMark, utf16BEMark = "\x1f\x8b", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"
	switch {
	case start == "":
		return "the file is empty"
	case strings.HasPrefix(start, gzipMagic):
		return "the file is compressed; pipe it through `gunzip`"
	case strings.HasPrefix(start, utf8Mark), strings.HasPrefix(start, utf16LEMark), strings.HasPrefix(start, utf16BEMark):
		return "the file starts with a byte order mark, so it was saved as text in another encoding; copy it byte for byte"
	default:
		return fmt.Sprintf("it starts %q, and a bundle starts %s", start, Magic)
	}
}

// parser verifies a bundle one line at a time.
type parser struct {
	// summary describes the lines so far.
	summary Summary
	hash    fileHash
	chains  chainChecker
	// lineNumber is that of the current line, from 1.
	lineNumber int
	// ended is true once the line with the totals has been accepted.
	ended bool
}

// flawf returns a flaw on the current line.
func (p *parser) flawf(format string, args ...any) *Flaw {
	return &Flaw{Line: p.lineNumber, What: fmt.Sprintf(format, args...)}
}

// addLine verifies the next line, which includes its line end. If the line is a valid event, it returns that.
func (p *parser) addLine(text []byte) (*tasklog.Event, error) {
	p.lineNumber++
	if err := p.checkFraming(text); err != nil {
		return nil, err
	}
	sumStart := max(len(text)-sumSuffixSize, 0)
	wantSuffix := p.hash.addLine(text[:sumStart])
	sumMatches := bytes.Equal(wantSuffix, text[sumStart:])

	var parsed line
	if err := codec.Unmarshal(text, &parsed); err != nil {
		return nil, p.flawf("it was changed, and is no longer a line of a bundle")
	}
	if p.lineNumber == 1 && sumMatches && parsed.Format > lossFormat {
		return nil, errNewerFormat
	}
	// The content is checked before the sum, because a broken chain says more about what happened.
	event, err := p.accept(&parsed)
	if err != nil {
		return nil, err
	}
	if !sumMatches {
		return nil, p.flawf("it was changed or moved, or the line before it was removed")
	}
	return event, nil
}

// checkFraming looks for the kinds of damage that editors and transfers cause, to name them as such.
func (p *parser) checkFraming(text []byte) error {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return p.flawf("a blank line was added")
	case p.ended:
		return p.flawf("text was added after the end of the bundle")
	case bytes.HasSuffix(text, []byte("\r\n")):
		return p.flawf("its line end was changed to CRLF; copy the file byte for byte, or convert it back with `dos2unix`")
	case !bytes.HasSuffix(text, []byte("\n")):
		return p.flawf("the file was cut off in this line")
	}
	return nil
}

// accept checks that a line may come next, and adds it to the summary. It returns the line's event, if any.
func (p *parser) accept(parsed *line) (*tasklog.Event, error) {
	eventsAllowed := p.summary.Heads == nil && !p.summary.ManifestOnly
	switch {
	case p.lineNumber == 1:
		return nil, p.acceptHeader(parsed.Header)
	case eventsAllowed && parsed.Event != nil && parsed.Event.Type != tasklog.EventErased:
		event := parsed.Event.decode()
		return event, p.acceptEvent(event)
	case parsed.Head != nil:
		return nil, p.acceptHead(*parsed.Head)
	case parsed.End != nil:
		return nil, p.acceptEnd(*parsed.End)
	default:
		return nil, p.flawf("it does not belong here, so it was changed, moved or added")
	}
}

func (p *parser) acceptHeader(header Header) error {
	if header.Format != plainFormat && header.Format != lossFormat {
		return p.flawf("the header was changed")
	}
	p.summary.Header = header
	return nil
}

func (p *parser) acceptEvent(event *tasklog.Event) error {
	err := p.chains.add(event)
	if isBreak(err) && p.summary.Format == lossFormat {
		err = nil // acceptEnd reports the break, unless a repaired event accounts for it by then.
	}
	if err == nil && !p.chains.hasBegun(eventlog.RunOf(event)) {
		err = fmt.Errorf("a %s event comes before the run's first", event.Type)
	}
	if err != nil {
		// The id is cut to its proper length, because a damaged one may be of any size.
		return &Flaw{Line: p.lineNumber, Run: fmt.Sprintf("%.16s", event.Run), What: err.Error()}
	}
	p.summary.Events++
	return nil
}

// acceptHead takes the next head of the manifest. If the file has events, it must be the next that they gave.
func (p *parser) acceptHead(head Head) error {
	i := len(p.summary.Heads)
	matchesEvents := i < len(p.chains.heads) && p.chains.heads[i] == head
	if !matchesEvents && !p.summary.ManifestOnly {
		return p.flawf("%s", describeMismatch(head, p.chains.head(head.Run)))
	}
	p.summary.Heads = append(p.summary.Heads, head)
	return nil
}

func (p *parser) acceptEnd(written totals) error {
	if broken := p.chains.firstBreak(); broken != nil {
		return &Flaw{Run: broken.Run.ID, What: broken.Error()}
	}
	found := totals{Runs: len(p.summary.Heads), Events: p.summary.Events}
	manifestLacksRuns := found.Runs < len(p.chains.heads)
	if found != written || manifestLacksRuns {
		return p.flawf("the bundle was written with %d runs and %d events, and now has %d and %d",
			written.Runs, written.Events, found.Runs, found.Events)
	}
	p.ended = true
	return nil
}
