package supervise

import (
	"bytes"
	"cmp"
	"io"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// agentReader reads a command's standard output in case the command is an agent. It then records the
// agent's tasks as children of the command's own, and keeps its final answer.
type agentReader struct {
	sink    appender.Sink
	options decode.Options
	output  *io.PipeWriter
	done    chan struct{}

	// These belong to the reading goroutine until done is closed. The decoder is nil until a line has shown
	// which agent is speaking. It never fails, because its sink is a spool.
	decoder *decode.Decoder
	answer  string
}

func newAgentReader(sink appender.Sink, task string, options decode.Options) *agentReader {
	options.Opened.Parent = task
	text, output := io.Pipe()
	a := &agentReader{sink: sink, options: options, output: output, done: make(chan struct{})}
	go a.read(text)
	return a
}

func (a *agentReader) read(text io.ReadCloser) {
	defer close(a.done)
	defer text.Close()
	reader := frames.NewReader(text)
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

// inspect looks in a line for an answer, and for the first sign of an agent's frames.
func (a *agentReader) inspect(line []byte) {
	for _, agent := range registry.Agents() {
		command := agent.Command
		if command == nil {
			continue
		}
		a.answer = cmp.Or(command.Answer(line), a.answer)
		if a.decoder == nil && command.IsFrame(line) {
			a.options.Dialect = command.Dialect
			a.decoder = decode.NewDecoder(a.sink, a.options)
		}
	}
}

// take passes on a piece of the output. The write cannot fail, because the reader reads to the end.
func (a *agentReader) take(output []byte) { _, _ = a.output.Write(output) }

// end closes the agent's runs, and returns its answer, if there is one.
func (a *agentReader) end(closed stored.Closed) string {
	a.output.Close()
	<-a.done
	if a.decoder != nil {
		_ = a.decoder.End(&closed)
	}
	return a.answer
}
