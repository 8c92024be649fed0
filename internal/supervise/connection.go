package supervise

import (
	"bytes"
	"encoding/gob"
	"os"
)

// line is the supervisor's side of the socket. A caller that is slow holds up the command's output,
// as a slow reader would, but only until the hand-over.
type line struct {
	requests *gob.Decoder
	reports  chan report
	// detached is closed when output is no longer for the caller, and closed after the last report.
	detached, closed chan struct{}
}

func newLine(socket *os.File) *line {
	l := &line{gob.NewDecoder(socket), make(chan report), make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(l.closed)
		encoder := gob.NewEncoder(socket)
		for last := false; !last; {
			r := <-l.reports
			_, last = encoder.Encode(r), r.Last // if the caller is gone, next says so
		}
	}()
	return l
}

// next returns the caller's next request, and false once it is gone.
func (l *line) next() (r request, ok bool) {
	err := l.requests.Decode(&r)
	return r, err == nil
}

func (l *line) output(stream int, data []byte) {
	select {
	case <-l.detached:
		return // checked first, so that the caller never gets output with a hole in it
	default:
	}
	select {
	case l.reports <- report{Stream: stream, Output: bytes.Clone(data)}:
	case <-l.detached:
	}
}

// hangUp sends the last report, with the trouble that the log gave, if any.
func (l *line) hangUp(r report, trouble error) {
	if r.Last = true; trouble != nil {
		r.Message = trouble.Error()
	}
	l.reports <- r
	<-l.closed
}
