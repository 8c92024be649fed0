package projector

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// servePositions tells recorders where their runs stand. It needs only the log, so standbys do it too.
// The chain that it gives for [eventlog.WholeLog] changes whenever damage is found or repaired.
func servePositions(ctx context.Context, log eventlog.Log) (stop func(), err error) {
	positions := func(ctx context.Context, runs []eventlog.Run) ([]eventlog.Position, error) {
		if len(runs) > stream.MaxBatch {
			return nil, protocol.ErrInvalid.Withf("ask for at most %d runs at once", stream.MaxBatch)
		}
		found := make([]eventlog.Position, len(runs))
		shortcut := views.PositionHint(ctx, log.JS)
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(16)
		for i, run := range runs {
			group.Go(func() (err error) {
				if run == eventlog.WholeLog {
					found[i].Chain, err = log.LastDamage(ctx)
				} else {
					found[i], err = locate(ctx, log, run, shortcut)
				}
				return err
			})
		}
		return found, group.Wait()
	}
	matches := func(ctx context.Context, request protocol.MatchRequest) (bool, error) {
		digest, err := log.DigestAt(ctx, request.Run, request.Input.Position)
		// Where the log has a gap, there is nothing to contradict the input.
		return digest == request.Input.Digest || digest == "", err
	}
	return protocol.Serve(ctx, log.JS.Conn(), "tasklog-positions", protocol.Positions.Handle(positions), protocol.Matches.Handle(matches))
}

// locate returns where a run stands. In a cluster it refuses to say less than the run's view does, because
// a damaged replica may be leading, and the recorder would store frames again that the others have.
// Either the replica is replaced soon, or the views are.
func locate(ctx context.Context, log eventlog.Log, run eventlog.Run, shortcut eventlog.PositionHint) (eventlog.Position, error) {
	if shortcut == nil || log.JS.Conn().ConnectedClusterName() == "" {
		return log.Position(ctx, run, shortcut)
	}
	folded := shortcut(ctx, run)
	position, err := log.Position(ctx, run, func(context.Context, eventlog.Run) eventlog.Position { return folded })
	if err == nil && !position.Erased && position.Ordinal < folded.Ordinal {
		err = protocol.ErrUnavailable.Withf("the log lacks events of run %s that its view has; the projector is looking into that", run.ID)
	}
	return position, err
}
