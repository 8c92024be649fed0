package protocol

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// exchange sends a request, and returns the header and the data of its reply. Until a first message comes back,
// it sends another copy on each tick of resend, which may be nil. Each copy has a reply subject of its own, so
// that the replies of several services cannot mix.
func exchange(ctx context.Context, nc *nats.Conn, request *nats.Msg, resend <-chan time.Time) (nats.Header, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	ctx, release := stream.WhileConnected(ctx, nc)
	defer release()

	inbox := nc.NewInbox()
	replies := make(chan *nats.Msg)
	sub, err := nc.Subscribe(inbox+".*", func(msg *nats.Msg) {
		select {
		case replies <- msg:
		case <-ctx.Done():
		}
	})
	if err != nil {
		return nil, nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // It fails only if the connection is closed.

	if resend != nil {
		request.Header = nats.Header{headerWorking: {"1"}}
	}
	copies := 0
	send := func() error {
		copies++
		request.Reply = inbox + "." + strconv.Itoa(copies)
		return nc.PublishMsg(request)
	}
	if err := send(); err != nil {
		return nil, nil, err
	}

	var reply replyAssembler
	for {
		select {
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		case <-resend:
			if err := send(); err != nil {
				return nil, nil, err
			}
		case msg := <-replies:
			resend = nil
			complete, err := reply.add(msg)
			if err != nil {
				return nil, nil, err
			}
			if complete {
				return msg.Header, reply.data, nil
			}
		}
	}
}

// replyAssembler joins the parts of one reply.
type replyAssembler struct {
	// subject is that of the first message to arrive. Messages on other subjects answer other copies of the
	// request, and are ignored.
	subject string
	// parts counts the parts received so far, and data holds their data.
	parts int
	data  []byte
}

// add takes a message from the inbox, and reports whether it completes the reply.
func (r *replyAssembler) add(msg *nats.Msg) (complete bool, err error) {
	if r.subject == "" {
		r.subject = msg.Subject
	}
	isWorkingNotice := msg.Header.Get(headerWorking) != ""
	if msg.Subject != r.subject || isWorkingNotice {
		return false, nil
	}
	// The server itself answers with this status if nobody subscribes to the request's subject.
	noResponders := len(msg.Data) == 0 && msg.Header.Get("Status") == "503"
	if noResponders {
		return false, nats.ErrNoResponders
	}

	part, total := eventlog.ParsePart(msg.Header)
	if part != r.parts+1 {
		return false, fmt.Errorf("got part %d of the reply in place of part %d", part, r.parts+1)
	}
	r.parts++
	if total == 1 {
		r.data = msg.Data // A reply in one part is not copied.
		return true, nil
	}
	r.data = append(r.data, msg.Data...)
	return part == total, nil
}
