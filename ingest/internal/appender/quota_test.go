package appender

import (
	"errors"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

func TestSpendingAQuota(t *testing.T) {
	for _, c := range []struct {
		name  string
		room  protocol.RoomReply
		size  int
		err   error
		left  int
		tells bool // The next request tells the service of a refusal.
	}{
		{name: "part of it", room: protocol.RoomReply{Bytes: 100}, size: 30, left: 70},
		{name: "all of it", room: protocol.RoomReply{Bytes: 100}, size: 100},
		{name: "nothing of a full store", room: protocol.RoomReply{}, size: 0},
		{name: "too much", room: protocol.RoomReply{Bytes: 100}, size: 101, err: stream.ErrNoRoom, left: 100, tells: true},
		{name: "too much for now", room: protocol.RoomReply{Bytes: 100, Settling: true}, size: 101, err: protocol.ErrUnavailable, left: 100},
	} {
		t.Run(c.name, func(t *testing.T) {
			q := Quota{room: c.room}
			if err := q.spend(c.size); !errors.Is(err, c.err) {
				t.Errorf("got %v, want %v", err, c.err)
			}
			tells := q.refusal != ""
			if q.room.Bytes != c.left || tells != c.tells {
				t.Errorf("%d bytes are left, want %d, and the refusal is %q", q.room.Bytes, c.left, q.refusal)
			}
		})
	}
}
