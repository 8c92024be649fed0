package supervise

import (
	"bytes"
	"io"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// agentReader reads a command's standard output in case the command is an agent. If it is, the reader records
// the agent's tasks as children of the command's task, and keeps the agent's final answer. Like a journal,
// it needs a sink that never fails.
type agentReader struct {
	sink    appender.Sink
	options decode.Options
	// pipe carries the output to the reading goroutine, which closes done when it returns.
	pipe *io.PipeWriter
	done chan struct{}

	// The fields below belong to the reading goroutine until done is closed.

	// decoder is nil until a line has shown which agent wrote the output.
	decoder *decode.Decoder
	// answer is the latest answer that was not empty.
	answer string
}

// newAgentReader starts a reader, which must be ended with close.
func newAgentReader(sink appender.Sink, parentTaskID string, options decode.Options) *agentReader {
	options.Opened.Parent = parentTaskID
	readEnd, writeEnd := io.Pipe()
	a := &agentReader{sink: sink, options: options, pipe: writeEnd, done: make(chan struct{})}
	go a.readLines(readEnd)
	return a
}

func (a *agentReader) readLines(output io.ReadCloser) {
	defer close(a.done)
	defer output.Close()
	reader := frames.NewReader(output)
	for {
		piece, err := reader.Next()
		if err != nil {
			return
		}
		if bytes.HasPrefix(piece.Text, []byte("{")) {
			a.inspect(piece.Text)
		}
		if a.decoder != nil {
			_ = a.decoder.Add(piece)
		}
	}
}

// inspect keeps any answer that a line has, and creates the decoder if the line is an agent's first frame.
func (a *agentReader) inspect(line []byte) {
	for _, agent := range registry.Agents() {
		command := agent.Command
		if command == nil {
			continue
		}
		if answer := command.Answer(line); answer != "" {
			a.answer = answer
		}
		if a.decoder == nil && command.IsFrame(line) {
			a.options.Dialect = command.Dialect
			a.decoder = decode.NewDecoder(a.sink, a.options)
		}
	}
}

// write passes on the next part of the output. It cannot fail, because the goroutine reads to the end.
func (a *agentReader) write(output []byte) { _, _ = a.pipe.Write(output) }

// close ends the output and closes the agent's runs. It returns the agent's final answer, or "" if there is none.
func (a *agentReader) close(closed stored.Closed) (answer string) {
	a.pipe.Close()
	<-a.done
	if a.decoder != nil {
		_ = a.decoder.End(&closed)
	}
	return a.answer
}
