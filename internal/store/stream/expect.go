package stream

import (
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Expect puts a guard on msg. The commit that holds msg then fails with [ErrConflict] unless the latest
// message that matches filter has the sequence seq, or there is none and seq is 0.
// No earlier message of the batch may match filter, and msg.Header must not be nil.
func Expect(msg *nats.Msg, filter string, seq uint64) {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, filter)
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(seq, 10))
}
