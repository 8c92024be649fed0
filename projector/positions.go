package projector

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// maxParallelLookups is how many runs of one request are looked up at a time.
const maxParallelLookups = 16

// positionService tells recorders where their runs stand. It needs only the log, so standbys run it too.
type positionService struct{ log eventlog.Log }

// servePositions runs a [positionService] until ctx ends or stop is called.
func servePositions(ctx context.Context, log eventlog.Log) (stop func(), err error) {
	service := positionService{log: log}
	return protocol.Serve(ctx, log.JS.Conn(), "tasklog-positions",
		protocol.Positions.Handle(service.handlePositions),
		protocol.Matches.Handle(service.handleMatches),
	)
}

// handlePositions returns the position of each run. That of [eventlog.WholeLog] has only a chain, which
// changes whenever damage is found or repaired.
func (s positionService) handlePositions(ctx context.Context, runs []eventlog.Run) ([]eventlog.Position, error) {
	if len(runs) > stream.MaxBatch {
		return nil, protocol.ErrInvalid.Withf("ask for at most %d runs at once", stream.MaxBatch)
	}
	positions := make([]eventlog.Position, len(runs))
	hint := views.PositionHint(ctx, s.log.JS)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelLookups)
	for i, run := range runs {
		group.Go(func() (err error) {
			if run == eventlog.WholeLog {
				positions[i].Chain, err = s.log.LastDamage(ctx)
			} else {
				positions[i], err = s.position(ctx, run, hint)
			}
			return err
		})
	}
	return positions, group.Wait()
}

// position returns where a run stands. hint may be nil.
//
// In a cluster, it fails rather than report fewer events than the run's view has. A damaged replica may be
// the leader, and the recorder would then store frames again that the other replicas have. The failure does
// not last, because either the replica or the views are soon replaced.
func (s positionService) position(ctx context.Context, run eventlog.Run, hint eventlog.PositionHint) (eventlog.Position, error) {
	isClustered := s.log.JS.Conn().ConnectedClusterName() != ""
	if hint == nil || !isClustered {
		return s.log.Position(ctx, run, hint)
	}
	inView := hint(ctx, run)
	inLog, err := s.log.Position(ctx, run, func(context.Context, eventlog.Run) eventlog.Position { return inView })
	if err != nil {
		return inLog, err
	}
	logIsBehindView := !inLog.Erased && inLog.Ordinal < inView.Ordinal
	if logIsBehindView {
		return inLog, protocol.ErrUnavailable.Withf("the log lacks events of run %s that its view has; the projector is checking for damage", run.ID)
	}
	return inLog, nil
}

// handleMatches reports whether a recorder's input agrees with the log at an earlier position.
func (s positionService) handleMatches(ctx context.Context, request protocol.MatchRequest) (bool, error) {
	digest, err := s.log.DigestAt(ctx, request.Run, request.Input.Position)
	// Where the log has a gap, there is nothing to contradict the input.
	isGap := digest == ""
	return isGap || digest == request.Input.Digest, err
}
