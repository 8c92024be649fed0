package service

import (
	"context"

	"github.com/tasklog-dev/tasklog/internal/query"
)

func (s *service) stats(ctx context.Context, request query.StatsRequest) (reply query.StatsReply, err error) {
	x, behind, err := s.caughtUp(ctx)
	if err == nil {
		reply, err = x.Stats(request)
	}
	reply.Behind = behind
	return reply, err
}
