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
func (s positionService) handlePositions(ctx context.Context, requests []protocol.PositionRequest) ([]protocol.PositionReply, error) {
	formerIDs := 0
	for _, request := range requests {
		formerIDs += len(request.Formerly)
	}
	if len(requests) > stream.MaxBatch || formerIDs > protocol.MaxFormerIDs {
		return nil, protocol.ErrInvalid.Withf("ask for at most %d runs and %d former ids at once", stream.MaxBatch, protocol.MaxFormerIDs)
	}
	replies := make([]protocol.PositionReply, len(requests))
	hint := views.PositionHint(ctx, s.log.JS)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelLookups)
	for i, request := range requests {
		group.Go(func() (err error) {
			if request.Run == eventlog.WholeLog {
				replies[i].Chain, err = s.log.LastDamage(ctx)
			} else {
				replies[i], err = s.reply(ctx, request, hint)
			}
			return err
		})
	}
	return replies, group.Wait()
}

// reply returns where a run stands and, if it is new, what the log has of its former runs.
func (s positionService) reply(ctx context.Context, request protocol.PositionRequest, hint eventlog.PositionHint) (protocol.PositionReply, error) {
	position, err := s.position(ctx, request.Run, hint)
	reply := protocol.PositionReply{Position: position}
	isNew := position.Ordinal == 0 && !position.Erased
	if err != nil || !isNew || len(request.Formerly) == 0 {
		return reply, err
	}
	reply.Supersedes, reply.Erased, err = s.log.FindRuns(ctx, request.Session, request.Formerly)
	return reply, err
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
