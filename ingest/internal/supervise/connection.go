package supervise

import (
	"bytes"
	"encoding/gob"
	"os"
)

// connection is the supervisor's side of the socket. A caller that is slow holds up the command's output,
// as a slow reader would, but only until the hand-over.
type connection struct {
	requests *gob.Decoder
	reports  chan report
	// detached is closed when output is no longer for the caller.
	detached chan struct{}
	// closed is closed once the last report has been sent.
	closed chan struct{}
}

func newConnection(socket *os.File) *connection {
	c := &connection{
		requests: gob.NewDecoder(socket), reports: make(chan report),
		detached: make(chan struct{}), closed: make(chan struct{}),
	}
	go func() {
		defer close(c.closed)
		encoder := gob.NewEncoder(socket)
		for r := range c.reports {
			_ = encoder.Encode(r) // if the caller is gone, next says so
			if r.Last {
				return
			}
		}
	}()
	return c
}

// next returns the caller's next request, and false once it is gone.
func (c *connection) next() (r request, ok bool) {
	err := c.requests.Decode(&r)
	return r, err == nil
}

func (c *connection) output(stream int, data []byte) {
	select {
	case <-c.detached:
		return // checked first, so that the caller never gets output with a hole in it
	default:
	}
	select {
	case c.reports <- report{Stream: stream, Output: bytes.Clone(data)}:
	case <-c.detached:
	}
}

// hangUp sends the last report, with the trouble that the log gave, if any.
func (c *connection) hangUp(r report, trouble error) {
	r.Last = true
	if trouble != nil {
		r.Message = trouble.Error()
	}
	c.reports <- r
	<-c.closed
}
