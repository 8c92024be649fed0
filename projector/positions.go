package projector

import (
	"context"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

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
	if len(requests) > stream.DefaultMaxBatch || formerIDs > protocol.MaxFormerIDs {
		return nil, protocol.ErrInvalid.Withf("ask for at most %d runs and %d former ids at once", stream.DefaultMaxBatch, protocol.MaxFormerIDs)
	}
	hint := views.PositionHint(ctx, s.log.JS)
	// Most runs are of a new session, and one look then answers for all of them and their former ids.
	isInLog := map[string]func() (bool, error){}
	for _, request := range requests {
		isInLog[request.Session] = sync.OnceValues(func() (bool, error) { return s.log.HasSession(ctx, request.Session) })
	}

	replies := make([]protocol.PositionReply, len(requests))
	err := inParallel(ctx, len(requests), func(ctx context.Context, i int) (err error) {
		request := requests[i]
		if request.Run == eventlog.WholeLog {
			replies[i].Chain, err = s.log.LastDamage(ctx)
			return err
		}
		hasSession, err := isInLog[request.Session]()
		if err != nil {
			return err
		}
		replies[i], err = s.reply(ctx, request, hasSession, hint)
		return err
	})
	return replies, err
}

// reply returns where a run stands and, if it is new, what the log has of its former runs. hint may be nil.
//
// In a cluster, it fails rather than report fewer events than the run's view has. A damaged replica may be
// the leader, and the recorder would then store frames again that the other replicas have. The failure does
// not last, because either the replica or the views are soon replaced.
func (s positionService) reply(
	ctx context.Context, request protocol.PositionRequest, hasSession bool, hint eventlog.PositionHint,
) (reply protocol.PositionReply, err error) {
	var inView eventlog.Position
	isClustered := s.log.JS.Conn().ConnectedClusterName() != ""
	if hint != nil && isClustered {
		inView = hint(ctx, request.Run)
		hint = func(context.Context, eventlog.Run) eventlog.Position { return inView }
	}
	if hasSession {
		reply.Position, err = s.log.Position(ctx, request.Run, hint)
	}
	switch {
	case err != nil || reply.Erased:
	case reply.Ordinal < inView.Ordinal:
		err = protocol.ErrUnavailable.Withf("the log lacks events of run %s that its view has; the projector is checking for damage", request.ID)
	case reply.Ordinal == 0 && hasSession:
		reply.Supersedes, reply.Erased, err = s.log.FindRuns(ctx, request.Session, request.Formerly)
	}
	return reply, err
}

// handleMatches reports whether a recorder's input agrees with the log at an earlier position.
func (s positionService) handleMatches(ctx context.Context, request protocol.MatchRequest) (bool, error) {
	digest, err := s.log.DigestAt(ctx, request.Run, request.Input.Position)
	// Where the log has a gap, there is nothing to contradict the input.
	isGap := digest == ""
	return isGap || digest == request.Input.Digest, err
}
