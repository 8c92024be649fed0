package supervise

import (
	"crypto/rand"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// These limits say how much of each text in a frame is stored. The sizes are in bytes.
const (
	maxCommandSize = 8 << 10
	maxAnswerSize  = 64 << 10
	maxOutputSize  = 2 << 10
	maxOutputLines = 20
)

func newTaskID() string { return "x" + strings.ToLower(rand.Text()[:10]) }

// journal records the frames of one command, as the only run of a new session. It ignores the decoder's
// errors, because only a sink can cause one and a spooling sink never fails. It is not safe for concurrent use.
type journal struct {
	session, taskID string
	decoder         *decode.Decoder
}

func newJournal(sink appender.Sink, taskID string, options decode.Options) *journal {
	options.Dialect = exec.Dialect
	options.Opened.CanStop = true
	// Texts are truncated only after redaction, which would not recognize a secret that had been cut in two.
	redact := options.Redact
	options.Redact = func(dialect *source.Dialect, frame []byte) ([]byte, bool) {
		redacted := false
		if redact != nil {
			frame, redacted = redact(dialect, frame)
		}
		return truncateTexts(frame), redacted
	}
	return &journal{
		session: ulid.Make().String(),
		taskID:  taskID,
		decoder: decode.NewDecoder(sink, options),
	}
}

// write fills in a frame's ids and records it. If the frame has an agent's answer, its output is left out.
func (j *journal) write(frame exec.Frame) {
	frame.Session = j.session
	frame.Task = j.taskID
	frame.At = frame.At.UTC()
	if frame.Answer == "" {
		frame.Output = textfmt.Plain(frame.Output)
	} else {
		frame.Output = ""
		// This first cut bounds the frame. It lies far enough past the final one for redaction to see the
		// whole of any secret that begins in the stored part.
		frame.Answer = textfmt.Head(frame.Answer, 2*maxAnswerSize)
	}
	_ = j.decoder.Add(frames.Piece{Text: codec.MustMarshal(frame)})
}

// close closes the run.
func (j *journal) close(closed stored.Closed) { _ = j.decoder.End(&closed) }

// truncateTexts cuts the texts of an encoded frame to their limits. Any other data is returned as it is,
// because the decoder passes a run's opening through redaction too.
func truncateTexts(data []byte) []byte {
	var frame exec.Frame
	if err := codec.Unmarshal(data, &frame); err != nil || frame.Type == "" {
		return data
	}
	frame.Title = textfmt.Head(frame.Title, maxCommandSize)
	frame.Command = textfmt.Head(frame.Command, maxCommandSize)
	frame.Answer = textfmt.Head(frame.Answer, maxAnswerSize)
	frame.Output = textfmt.Tail(frame.Output, maxOutputLines, maxOutputSize)
	return codec.MustMarshal(frame)
}
