package query

import (
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/rpc"
)

// The methods that recorders use. A permission to get one message of a stream is a permission to
// read them all, so recorders ask a service where their runs stand.
const (
	Positions = rpc.Method[[]eventlog.Run, []eventlog.Position]("tasklog.recorder.positions")
	Matches   = rpc.Method[MatchRequest, bool]("tasklog.recorder.matches")
)

// MatchRequest asks whether a run's input once stood as given.
type MatchRequest struct {
	eventlog.Run
	Input eventlog.Input `json:"input"`
}
