package supervise

import (
	"crypto/rand"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// The most that the log holds of each text.
const (
	maxCommand     = 8 << 10
	maxAnswer      = 64 << 10
	maxOutput      = 2 << 10
	maxOutputLines = 20
)

func newTaskID() string { return "x" + strings.ToLower(rand.Text()[:10]) }

// journal records one command, in a session of its own. Its sink is an outbox, which never fails.
type journal struct {
	session, task string
	decoder       *decode.Decoder
}

func newJournal(sink appender.Sink, task string, options decode.Options) *journal {
	options.Dialect, options.Opened.CanStop = exec.Dialect, true
	redact := options.Redact
	// Texts are cut only after redaction, which would not know half of a secret.
	options.Redact = func(frame []byte) (_ []byte, changed bool) {
		if redact != nil {
			frame, changed = redact(frame)
		}
		return shorten(frame), changed
	}
	return &journal{ulid.Make().String(), task, decode.NewDecoder(sink, options)}
}

func (j *journal) write(frame exec.Frame) {
	frame.Session, frame.Task, frame.At = j.session, j.task, frame.At.UTC()
	frame.Output = textfmt.Plain(frame.Output)
	if frame.Answer != "" {
		frame.Output, frame.Answer = "", textfmt.Head(frame.Answer, 2*maxAnswer)
	}
	_ = j.decoder.Add(frames.Piece{Text: codec.MustMarshal(frame)})
}

func (j *journal) close(closed stored.Closed) { _ = j.decoder.End(&closed) }

// shorten cuts a frame's texts to what the log holds.
func shorten(data []byte) []byte {
	var frame exec.Frame
	if codec.Unmarshal(data, &frame) != nil || frame.Type == "" {
		return data // it is the run's opening
	}
	frame.Title, frame.Command = textfmt.Head(frame.Title, maxCommand), textfmt.Head(frame.Command, maxCommand)
	frame.Answer, frame.Output = textfmt.Head(frame.Answer, maxAnswer), textfmt.Tail(frame.Output, maxOutputLines, maxOutput)
	return codec.MustMarshal(frame)
}
