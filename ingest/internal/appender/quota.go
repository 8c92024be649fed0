package appender

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// An allowance of at least plenty is good for plentyFor. A smaller one is asked for before each batch.
	plenty    = 16 * stream.BatchBytes
	plentyFor = 5 * time.Second
	// roomTimeout is short, because a recorder goes on without an answer.
	roomTimeout = 2 * time.Second
)

// Quota is how much a recorder may append. Recorders stop short of a full store, so that NATS does
// not tear their batches, and so that the projector and `prune` can still write.
// The zero Allowance is ready to use.
type Quota struct {
	room    protocol.RoomReply
	askedAt time.Time
	// refusal is why the last batch could not be stored, until the service has been told.
	refusal string
}

// Admit returns nil if there is room for messages that are about to be appended.
func (a *Quota) Admit(ctx context.Context, nc *nats.Conn, msgs []*nats.Msg) error {
	size := 0
	for _, msg := range msgs {
		size += envelopeSize + len(msg.Data)
	}
	a.refresh(ctx, nc, 0)
	return a.spend(size)
}

// refresh returns the bytes that may be appended after a batch of the size inFlight.
func (a *Quota) refresh(ctx context.Context, nc *nats.Conn, inFlight int) int {
	if a.room.Bytes >= plenty && time.Since(a.askedAt) < plentyFor && a.refusal == "" {
		return a.room.Bytes
	}
	ctx, cancel := context.WithTimeout(ctx, roomTimeout)
	defer cancel()
	room, err := protocol.Room.CallHedged(ctx, nc, protocol.RoomRequest{Refusal: a.refusal})
	if err != nil {
		// The service may be away or of an earlier release. NATS's own limits still hold.
		room = protocol.RoomReply{Bytes: math.MaxInt}
	}
	*a = Quota{room: room, askedAt: time.Now()}
	a.room.Bytes = max(room.Bytes-inFlight, 0)
	a.room.Settling = room.Settling || inFlight > 0
	return a.room.Bytes
}

// spend takes the size of a batch out of the allowance, or says why the batch must wait.
func (a *Quota) spend(size int) error {
	switch {
	case size <= a.room.Bytes:
		a.room.Bytes -= size
		return nil
	case a.room.Settling:
		return protocol.ErrUnavailable.Withf("the store is nearly full, so frames wait until the views have caught up: %s", a.room.Limit)
	}
	err := fmt.Errorf("%w for %s more: %s", stream.ErrNoRoom, humanize.Bytes(uint64(size)), a.room.Limit)
	a.noteFailure(err)
	return err
}

// noteFailure keeps a refusal for the service, which cannot see every limit, nor how large a frame is.
func (a *Quota) noteFailure(err error) {
	if stream.IsStoreFailure(err) {
		a.refusal = err.Error()
	}
}
