package process

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source"
)

const (
	// requestTimeout is how long a request may take to be written, and then how long its reply is awaited.
	requestTimeout = 3 * time.Second
	// maxRequestSize is the least PIPE_BUF that POSIX allows. A write of that size to a pipe is atomic,
	// so a time-out never leaves half a request in the agent's input.
	maxRequestSize = 512
)

// These errors say why a request could not be written. Each completes a sentence about the agent.
var (
	errInputClosed    = errors.New("its input has been closed")
	errRequestTooLong = errors.New("the id is too long")
	errHostMidLine    = errors.New("its host is in the middle of a line")
	errNotReading     = errors.New("it is not reading its input")
)

// Relay stands between an agent and its host. It adds control requests to the agent's input, and removes
// their replies from the agent's output. The host sees neither.
type Relay struct {
	// Stdin and Stdout are the streams to give to the agent's process.
	Stdin  *os.File
	Stdout *ReplyFilter

	control *source.Control
	// toAgent is the write end of Stdin.
	toAgent *os.File
	// lineLock holds a value while a line is being written to toAgent, which keeps the host's lines and
	// the relay's requests apart. It is a channel so that a request can stop waiting for it.
	lineLock chan struct{}
	// inputClosed is true once no request can reach the agent any more.
	inputClosed atomic.Bool
	// replacements maps each recording to the one without CanStop that carries its steps after the input closed.
	// Only the relay's sink changes it.
	replacements map[*appender.Recording]*appender.Recording
}

// NewRelay returns a relay that writes the agent's output to stdout.
func NewRelay(control *source.Control, stdout io.Writer) (*Relay, error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &Relay{
		Stdin:        readEnd,
		Stdout:       newReplyFilter(control, stdout),
		control:      control,
		toAgent:      writeEnd,
		lineLock:     make(chan struct{}, 1),
		replacements: map[*appender.Recording]*appender.Recording{},
	}, nil
}

// Close releases a relay whose agent could not be started. Otherwise [Relay.CopyInput] does that.
func (r *Relay) Close() {
	r.Stdin.Close()
	r.toAgent.Close()
}

// CopyInput copies the host's input to the agent until either side closes, and then closes the agent's
// input. It must be called after the agent has started.
func (r *Relay) CopyInput(host io.Reader) {
	r.Stdin.Close() // The agent has its own copy.
	defer r.toAgent.Close()
	defer r.inputClosed.Store(true)

	buffer := make([]byte, 64<<10)
	midLine := false
	for {
		n, readErr := host.Read(buffer)
		// The lock is released after each line, not each read, because every read may end inside a line.
		for part := range bytes.Lines(buffer[:n]) {
			if !midLine {
				r.lineLock <- struct{}{}
			}
			if _, err := r.toAgent.Write(part); err != nil {
				return
			}
			midLine = !endsLine(part)
			if !midLine {
				<-r.lineLock
			}
		}
		if readErr != nil {
			return
		}
	}
}

// endsLine reports whether data, which must not be empty, ends with a newline.
func endsLine(data []byte) bool { return data[len(data)-1] == '\n' }

// HandleControl writes a control request to the agent, and waits for the reply. It returns
// [protocol.ErrRefused] if the request cannot be written or the agent refuses it. An agent that does not
// reply in time is assumed to have accepted.
func (r *Relay) HandleControl(ctx context.Context, request protocol.OwnerRequest) error {
	id := "tasklog-" + rand.Text()
	line, err := r.encodeRequest(id, request)
	if err != nil {
		return err
	}
	reply := r.Stdout.expectReply(id)
	if err := r.writeRequest(line); err != nil {
		r.Stdout.cancelReply(id)
		return protocol.ErrRefused.Withf("the agent cannot be asked about task %s: %v", request.Task.TaskID, err)
	}
	select {
	case refusal := <-reply:
		if refusal != "" {
			return protocol.ErrRefused.Withf("the agent refused: %.200s", refusal)
		}
		return nil
	case <-time.After(requestTimeout):
		return nil
	case <-ctx.Done():
		return nil
	}
}

// encodeRequest returns the line that makes a request in the agent's own protocol.
func (r *Relay) encodeRequest(id string, request protocol.OwnerRequest) ([]byte, error) {
	task := &request.Task
	if request.Action != protocol.ActionBackground {
		return r.control.Stop(id, task.TaskID), nil
	}
	// A request that named no tool call would make the agent move every task that it has in the foreground.
	if len(task.ToolUseIDs) == 0 {
		return nil, protocol.ErrRefused.Withf("the agent has not said which tool call began task %s", task.TaskID)
	}
	latestCall := task.ToolUseIDs[len(task.ToolUseIDs)-1]
	return r.control.Background(id, latestCall), nil
}

// writeRequest writes a line to the agent between two of the host's lines. After an error, none of it was written.
func (r *Relay) writeRequest(line []byte) error {
	if r.inputClosed.Load() {
		return errInputClosed
	}
	if len(line) > maxRequestSize {
		return errRequestTooLong
	}
	deadline := time.Now().Add(requestTimeout)
	select {
	case r.lineLock <- struct{}{}:
		defer func() { <-r.lineLock }()
	case <-time.After(requestTimeout):
		return errHostMidLine
	}
	// Setting a deadline fails only if the pipe is closed, and then the write fails too.
	_ = r.toAgent.SetWriteDeadline(deadline)
	_, err := r.toAgent.Write(line)
	_ = r.toAgent.SetWriteDeadline(time.Time{})
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errNotReading
	case err != nil:
		return errInputClosed
	}
	return nil
}
