package supervise

import (
	"bytes"
	"cmp"
	"io"

	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// agent reads a command's standard output in case it is stream-json. It then records the tasks in it
// as children of the command's own, and keeps the final answer.
type agent struct {
	output *io.PipeWriter
	done   chan struct{}
	// These belong to the reading goroutine until done is closed. The sink is an outbox, so the
	// decoder never fails.
	decoder *record.Decoder
	answer  string
}

func newAgent(sink record.Sink, task string, options record.Options) *agent {
	options.Dialect, options.Opened.Parent = claude.Stream, task
	text, output := io.Pipe()
	a := &agent{output: output, done: make(chan struct{}), decoder: record.NewDecoder(sink, options)}
	go func() {
		defer close(a.done)
		defer text.Close()
		reader, speaks := frames.NewReader(text), false
		for piece, err := reader.Next(); err == nil; piece, err = reader.Next() {
			if bytes.HasPrefix(piece.Text, []byte("{")) {
				a.answer = cmp.Or(claude.Answer(piece.Text), a.answer)
				speaks = speaks || isStreamJSON(piece.Text)
			}
			if speaks {
				_ = a.decoder.Add(piece)
			}
		}
	}()
	return a
}

func isStreamJSON(line []byte) bool {
	if !bytes.Contains(line, []byte(`"session_id"`)) {
		return false
	}
	frame, err := wire.Parse(line)
	return err == nil && claude.Stream.Recognize(frame)
}

func (a *agent) take(output []byte) { _, _ = a.output.Write(output) } // the reader reads to the end

// end closes the agent's runs, and returns its answer, if there is one.
func (a *agent) end(closed stored.Closed) string {
	a.output.Close()
	<-a.done
	_ = a.decoder.End(&closed)
	return a.answer
}
