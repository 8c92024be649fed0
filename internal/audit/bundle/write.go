package bundle

import (
	"bufio"
	"bytes"
	"io"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// writer writes the lines of a bundle with their sums. After one failed write, every later write and
// finish fail too, so a caller that goes on to finish may ignore the errors before it.
type writer struct {
	out  *bufio.Writer
	hash fileHash
}

func newWriter(file io.Writer) writer {
	return writer{out: bufio.NewWriterSize(file, 64<<10), hash: newFileHash()}
}

func (w writer) writeLine(l line) error {
	body := bytes.TrimSuffix(codec.MustMarshal(l), []byte("}"))
	_, _ = w.out.Write(body)
	_, err := w.out.Write(w.hash.addLine(body))
	return err
}

func (w writer) writeEvent(event *tasklog.Event) error {
	encoded := &encodedEvent{Event: *event}
	if isCanonicalObject(event.Data) {
		encoded.Data = []byte(event.Data)
	} else {
		encoded.Bytes = event.Data
	}
	return w.writeLine(line{Event: encoded})
}

// isCanonicalObject reports whether data is a JSON object in its shortest form, which survives being
// embedded in a line byte for byte.
func isCanonicalObject(data []byte) bool {
	shortest, _, err := frames.Take(data)
	return err == nil && bytes.HasPrefix(shortest, []byte("{")) && bytes.Equal(shortest, data)
}

// finish writes the manifest and the last line from a summary, and sets the summary's digest.
func (w writer) finish(summary *Summary) error {
	for i := range summary.Heads {
		_ = w.writeLine(line{Head: &summary.Heads[i]})
	}
	_ = w.writeLine(line{End: &totals{Runs: len(summary.Heads), Events: summary.Events}})
	summary.Digest = w.hash.digest()
	return w.out.Flush()
}
