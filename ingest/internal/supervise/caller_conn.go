package supervise

import (
	"bytes"
	"encoding/gob"
	"os"
)

// callerConn is the supervisor's end of the socket. A slow caller blocks the command's output, as any slow
// reader would, but only until the command moves to the background.
type callerConn struct {
	requests *gob.Decoder
	// reports feeds the one goroutine that writes to the socket. It is unbuffered, which is what lets a slow
	// caller block the output.
	reports chan report
	// detached is closed once output is no longer sent to the caller.
	detached chan struct{}
	// done is closed once the last report has been written.
	done chan struct{}
}

func newCallerConn(socket *os.File) *callerConn {
	c := &callerConn{
		requests: gob.NewDecoder(socket),
		reports:  make(chan report),
		detached: make(chan struct{}),
		done:     make(chan struct{}),
	}
	go c.writeReports(gob.NewEncoder(socket))
	return c
}

func (c *callerConn) writeReports(encoder *gob.Encoder) {
	defer close(c.done)
	for r := range c.reports {
		_ = encoder.Encode(r) // If the caller is gone, receive reports that.
		if r.Last {
			return
		}
	}
}

// receive returns the caller's next request. It returns false once the caller is gone.
func (c *callerConn) receive() (request, bool) {
	var r request
	err := c.requests.Decode(&r)
	return r, err == nil
}

// send sends a report that is not the last one.
func (c *callerConn) send(r report) { c.reports <- r }

// sendOutput sends a copy of data, or drops it if the caller has been detached.
func (c *callerConn) sendOutput(stream int, data []byte) {
	// A select chooses at random among ready cases. Without this first check, output could be sent after
	// earlier output was dropped, and the caller would see a hole.
	select {
	case <-c.detached:
		return
	default:
	}
	select {
	case c.reports <- report{Stream: stream, Output: bytes.Clone(data)}:
	case <-c.detached:
	}
}

// detach makes sendOutput drop its data from now on, even in a call that is blocked. It may be called only once.
func (c *callerConn) detach() { close(c.detached) }

// sendLast sends the last report, and waits until it has been written. If warning is not nil, it becomes
// the report's message.
func (c *callerConn) sendLast(r report, warning error) {
	r.Last = true
	if warning != nil {
		r.Message = warning.Error()
	}
	c.reports <- r
	<-c.done
}
