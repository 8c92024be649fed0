package process

import (
	"bytes"
	"io"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// maxReply is the longest line that is held back in case it is a reply.
const maxReply = 64 << 10

// Output is an agent's standard output without the replies to the relay's requests.
// While none is due, it holds nothing back and looks at nothing.
type Output struct {
	control *source.Control
	host    io.Writer
	// held is the start of a line that may be a reply. midLine is true inside a line that is not.
	held    []byte
	midLine bool

	mu sync.Mutex
	// due holds where each reply goes. One that nobody waits for any more is still kept from the host.
	due map[string]chan<- string
}

var _ Filter = (*Output)(nil)

func newOutput(control *source.Control, host io.Writer) *Output {
	return &Output{control: control, host: host, due: map[string]chan<- string{}}
}

// expect returns a channel that yields the refusal in the reply to a request, or "".
func (o *Output) expect(id string) <-chan string {
	o.mu.Lock()
	defer o.mu.Unlock()
	reply := make(chan string, 1)
	o.due[id] = reply
	return reply
}

func (o *Output) forget(id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.due, id)
}

func (o *Output) Write(data []byte) (int, error) {
	if pass := o.filter(data); len(pass) > 0 {
		if _, err := o.host.Write(pass); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// filter returns what the host gets on account of the next piece of output.
func (o *Output) filter(data []byte) (pass []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.due) == 0 && len(o.held) == 0 && len(data) > 0 {
		o.midLine = data[len(data)-1] != '\n'
		return data
	}
	for part := range bytes.Lines(data) {
		ends := part[len(part)-1] == '\n'
		o.held = append(o.held, part...)
		mayBeReply := !o.midLine && o.held[0] == '{' && len(o.held) <= maxReply
		if mayBeReply && !ends {
			break
		}
		if !mayBeReply || !o.deliver(o.held) {
			pass = append(pass, o.held...)
		}
		o.held, o.midLine = o.held[:0], !ends
	}
	return pass
}

// deliver reports whether a line was a reply to the relay.
func (o *Output) deliver(line []byte) bool {
	id, refusal := o.control.ReadReply(line)
	reply, ours := o.due[id]
	if ours {
		reply <- refusal
		delete(o.due, id)
	}
	return ours
}

// Release writes a last line that has no end, and returns the host's writer.
func (o *Output) Release() io.Writer {
	o.mu.Lock()
	forHost := len(o.held) > 0 && !o.deliver(o.held)
	o.mu.Unlock()
	if forHost {
		_, _ = o.host.Write(o.held) // there is nothing left to do about a failure
	}
	return o.host
}
