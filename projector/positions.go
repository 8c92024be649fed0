package projector

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/rpc"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// servePositions tells recorders where their runs stand. It needs only the log, so standbys do it too.
func servePositions(ctx context.Context, log eventlog.Log) (stop func(), err error) {
	positions := func(ctx context.Context, runs []eventlog.Run) ([]eventlog.Position, error) {
		if len(runs) > stream.MaxBatch {
			return nil, rpc.ErrInvalid.Withf("ask for at most %d runs at once", stream.MaxBatch)
		}
		found := make([]eventlog.Position, len(runs))
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(16)
		for i, run := range runs {
			group.Go(func() (err error) {
				found[i], err = log.Position(ctx, run)
				return err
			})
		}
		return found, group.Wait()
	}
	matches := func(ctx context.Context, request query.MatchRequest) (bool, error) {
		digest, err := log.DigestAt(ctx, request.Run, request.Input.Position)
		// Where the log has a gap, there is nothing to contradict the input.
		return digest == request.Input.Digest || digest == "", err
	}
	return rpc.Serve(ctx, log.JS.Conn(), "tasklog-positions", query.Positions.Handle(positions), query.Matches.Handle(matches))
}
