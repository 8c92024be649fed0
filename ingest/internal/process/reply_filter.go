package process

import (
	"bytes"
	"io"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// maxReplySize is the length of the longest line that is buffered in case it is a reply.
const maxReplySize = 64 << 10

// ReplyFilter passes an agent's standard output to its host, without the replies to a [Relay]'s requests.
// While no reply is expected, it neither buffers nor parses anything. Writes must not be concurrent.
type ReplyFilter struct {
	control *source.Control
	host    io.Writer
	// buffered is the start of a line that may turn out to be a reply.
	buffered []byte
	// midLine is true if the host has been given the start of the current line, which is thus no reply.
	midLine bool

	mu sync.Mutex
	// pending maps the id of each unanswered request to the channel for its reply. A request stays here
	// after its time-out, so that a late reply is still kept from the host.
	pending map[string]chan<- string
}

var _ bufferingWriter = (*ReplyFilter)(nil)

func newReplyFilter(control *source.Control, host io.Writer) *ReplyFilter {
	return &ReplyFilter{control: control, host: host, pending: map[string]chan<- string{}}
}

// expectReply returns a channel that receives the reply to a request: the agent's reason if it refused,
// and "" otherwise. It must be called before the request is written.
func (f *ReplyFilter) expectReply(id string) <-chan string {
	f.mu.Lock()
	defer f.mu.Unlock()
	reply := make(chan string, 1)
	f.pending[id] = reply
	return reply
}

// cancelReply undoes expectReply for a request that was not written.
func (f *ReplyFilter) cancelReply(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.pending, id)
}

// Write takes the next part of the agent's output, which may be cut anywhere.
func (f *ReplyFilter) Write(data []byte) (int, error) {
	forHost := f.removeReplies(data)
	if len(forHost) > 0 {
		if _, err := f.host.Write(forHost); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// removeReplies delivers the replies that data completes, and returns the output that can go to the host now.
func (f *ReplyFilter) removeReplies(data []byte) (forHost []byte) {
	if len(data) == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	idle := len(f.pending) == 0 && len(f.buffered) == 0
	if idle {
		f.midLine = !endsLine(data)
		return data
	}
	for part := range bytes.Lines(data) {
		complete := endsLine(part)
		f.buffered = append(f.buffered, part...)
		mayBeReply := !f.midLine && f.buffered[0] == '{' && len(f.buffered) <= maxReplySize
		if mayBeReply && !complete {
			break
		}
		wasReply := mayBeReply && f.deliverReply(f.buffered)
		if !wasReply {
			forHost = append(forHost, f.buffered...)
		}
		f.buffered = f.buffered[:0]
		f.midLine = !complete
	}
	return forHost
}

// deliverReply delivers a line if it answers a pending request, and reports whether it did. The caller holds f.mu.
func (f *ReplyFilter) deliverReply(line []byte) bool {
	id, refusal := f.control.ReadReply(line)
	reply, isPending := f.pending[id]
	if !isPending {
		return false
	}
	reply <- refusal
	delete(f.pending, id)
	return true
}

// Release handles a last line that has no newline, and returns the host's writer.
func (f *ReplyFilter) Release() io.Writer {
	if len(f.buffered) == 0 {
		return f.host
	}
	f.mu.Lock()
	wasReply := f.deliverReply(f.buffered)
	f.mu.Unlock()
	if !wasReply {
		_, _ = f.host.Write(f.buffered) // The output has ended, so a failure changes nothing.
	}
	return f.host
}
