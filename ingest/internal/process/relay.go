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

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source"
)

const (
	// patience is how long a request waits for its turn, and then for its reply.
	patience = 3 * time.Second
	// maxRequest is what every system writes to a pipe whole or not at all.
	maxRequest = 512
)

// Relay is the two streams of one agent.
type Relay struct {
	// Stdin and Stdout are for the agent's process.
	Stdin  *os.File
	Stdout *Output

	control *source.Control
	input   *os.File
	// turn is full while a line is being written.
	turn   chan struct{}
	closed atomic.Bool
}

// NewRelay returns a relay that writes the agent's output to stdout.
func NewRelay(control *source.Control, stdout io.Writer) (*Relay, error) {
	stdin, input, err := os.Pipe()
	return &Relay{Stdin: stdin, Stdout: newOutput(control, stdout), control: control, input: input, turn: make(chan struct{}, 1)}, err
}

// Close lets go of a relay whose agent could not be started.
func (r *Relay) Close() {
	r.Stdin.Close()
	r.input.Close()
}

// Feed copies the host's input to an agent that has been started, and then closes the agent's input.
func (r *Relay) Feed(host io.Reader) {
	r.Stdin.Close()
	defer r.input.Close()
	defer r.closed.Store(true)
	buffer := make([]byte, 64<<10)
	for midLine := false; ; {
		n, err := host.Read(buffer)
		// A host that writes in blocks may always stop inside a line, so each line is a turn.
		for line := range bytes.Lines(buffer[:n]) {
			if !midLine {
				r.turn <- struct{}{}
			}
			if _, err := r.input.Write(line); err != nil {
				return
			}
			midLine = line[len(line)-1] != '\n'
			if !midLine {
				<-r.turn
			}
		}
		if err != nil {
			return
		}
	}
}

// Obey passes an order to the agent. An agent that is slow to reply is taken to have it.
func (r *Relay) Obey(ctx context.Context, order protocol.OwnerRequest) error {
	id, task := "tasklog-"+rand.Text(), &order.Task
	request := r.control.Stop(id, task.TaskID)
	if order.Action == protocol.ActionBackground {
		// Without a call to name, the agent would move every task that it has in the foreground.
		if len(task.ToolUseIDs) == 0 {
			return protocol.ErrRefused.Withf("the agent has not said which tool call began task %s", task.TaskID)
		}
		request = r.control.Background(id, task.ToolUseIDs[len(task.ToolUseIDs)-1])
	}
	reply := r.Stdout.expect(id)
	if err := r.send(request); err != nil {
		r.Stdout.forget(id)
		return protocol.ErrRefused.Withf("the agent cannot be asked about task %s: %v", task.TaskID, err)
	}
	select {
	case refusal := <-reply:
		if refusal != "" {
			return protocol.ErrRefused.Withf("the agent refused: %.200s", refusal)
		}
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return nil
}

var errClosed = errors.New("its input has been closed")

func (r *Relay) send(request []byte) error {
	if r.closed.Load() {
		return errClosed
	} else if len(request) > maxRequest {
		return errors.New("the id is too long")
	}
	deadline := time.Now().Add(patience)
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-time.After(patience):
		return errors.New("its host is in the middle of a line")
	}
	// These fail if the pipe is closed, and then so does the write.
	_ = r.input.SetWriteDeadline(deadline)
	_, err := r.input.Write(request)
	_ = r.input.SetWriteDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("it is not reading its input")
	} else if err != nil {
		return errClosed
	}
	return nil
}
