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
	// A quota of at least ampleRoom bytes is trusted for ampleRoomTTL. With less, the query service is asked
	// before each batch.
	ampleRoom    = 16 * stream.BatchBytes
	ampleRoomTTL = 5 * time.Second
	// roomTimeout is short, because a recorder carries on without an answer.
	roomTimeout = 2 * time.Second
)

// Quota tracks how much a recorder may append, according to the query service. Recorders stop short of a
// full store, so that NATS does not tear their batches, and so that the projector and `tasklog prune` can
// still write. The zero Quota is ready to use. It is not safe for concurrent use.
type Quota struct {
	// room is the service's latest reply, less the bytes that have been spent since.
	room    protocol.RoomReply
	askedAt time.Time
	// refusal says why the last batch could not be stored. The next request passes it on and clears it.
	refusal string
}

// Admit charges messages that are about to be appended to the quota. If they do not fit, it returns
// [stream.ErrNoRoom], or [protocol.ErrUnavailable] if there may be room in a moment.
func (q *Quota) Admit(ctx context.Context, nc *nats.Conn, msgs []*nats.Msg) error {
	size := 0
	for _, msg := range msgs {
		size += envelopeSize + len(msg.Data)
	}
	q.refresh(ctx, nc, 0)
	return q.spend(size)
}

// refresh returns how many bytes may be appended, and first asks the service unless the last reply still
// holds. bytesInFlight is the size of a batch that is being committed, which the service may not see yet.
func (q *Quota) refresh(ctx context.Context, nc *nats.Conn, bytesInFlight int) int {
	replyStillHolds := q.room.Bytes >= ampleRoom && time.Since(q.askedAt) < ampleRoomTTL && q.refusal == ""
	if replyStillHolds {
		return q.room.Bytes
	}
	ctx, cancel := context.WithTimeout(ctx, roomTimeout)
	defer cancel()
	room, err := protocol.Room.CallHedged(ctx, nc, protocol.RoomRequest{Refusal: q.refusal})
	if err != nil {
		// The service may be down, or of a release without this request. NATS's own limits still hold.
		room = protocol.RoomReply{Bytes: math.MaxInt}
	}
	room.Bytes = max(room.Bytes-bytesInFlight, 0)
	// The service may have counted the batch in flight too, so a lack of room is not final yet.
	room.Settling = room.Settling || bytesInFlight > 0

	*q = Quota{room: room, askedAt: time.Now()}
	return room.Bytes
}

// spend takes the size of a batch out of the quota, or fails as described at [Quota.Admit].
func (q *Quota) spend(size int) error {
	if size <= q.room.Bytes {
		q.room.Bytes -= size
		return nil
	}
	if q.room.Settling {
		return protocol.ErrUnavailable.Withf("the store is nearly full, so frames wait until the views have caught up: %s", q.room.Limit)
	}
	err := fmt.Errorf("%w for %s more: %s", stream.ErrNoRoom, humanize.Bytes(uint64(size)), q.room.Limit)
	q.noteFailure(err)
	return err
}

// noteFailure keeps an error for the next request if it means that the store refused a batch. The service
// must be told, because it can see neither every limit nor how large a frame is.
func (q *Quota) noteFailure(err error) {
	if stream.IsStoreFailure(err) {
		q.refusal = err.Error()
	}
}
