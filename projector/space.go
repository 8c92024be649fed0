package projector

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

// freeBytes asks a query service how much more the server can store. Without an answer, it assumes no limit.
func freeBytes(ctx context.Context, nc *nats.Conn) int {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	room, err := protocol.Room.CallHedged(ctx, nc, protocol.RoomRequest{})
	if err != nil {
		return math.MaxInt
	}
	return room.Free
}

// ensureSpace checks that a second generation fits beside the serving one. If it does not, ensureSpace
// fails if the serving generation is usable, and deletes that generation otherwise.
func (r *rebuilder) ensureSpace(ctx context.Context, before *baseline) error {
	if r.serving.Name == "" {
		return nil
	}
	state, err := before.store.State(ctx)
	if isMissingOrDamaged(err) {
		return nil
	}
	if err != nil {
		return err
	}
	free := uint64(freeBytes(ctx, r.js.Conn()))
	if free > state.Bytes {
		return nil
	}
	if r.servingIsUsable() {
		return fmt.Errorf("%w for a second set of views: that needs %s, and %s are free; `tasklog prune` makes room",
			stream.ErrNoRoom, humanize.Bytes(state.Bytes), humanize.Bytes(free))
	}
	r.Logger.Warn("there is no room for two sets of views, so nothing can be read until the new ones are built")
	// The old runs are needed at the end of the rebuild, to tell what the log has lost.
	if err := before.loadRuns(ctx); err != nil {
		return err
	}
	return before.store.Delete(ctx)
}
