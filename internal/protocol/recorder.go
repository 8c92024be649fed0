package protocol

import (
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// These are the methods that recorders use. A NATS permission to get one message of a stream is a permission
// to read them all, so recorders do not read the log. They ask a service where their runs stand.
const (
	Positions = Method[[]PositionRequest, []PositionReply]("tasklog.recorder.positions")
	Matches   = Method[MatchRequest, bool]("tasklog.recorder.matches")
	Room      = Method[RoomRequest, RoomReply]("tasklog.recorder.room")
)

// MaxFormerIDs is the most ids in the Formerly lists of one request for positions.
const MaxFormerIDs = 10_000

// PositionRequest asks where a run stands.
type PositionRequest struct {
	eventlog.Run
	// Formerly lists the ids that the run may have, if an earlier release recorded its input.
	Formerly []string `json:"formerly,omitempty"`
}

// PositionReply says where a run stands. A new run counts as erased if one of its former runs is.
type PositionReply struct {
	eventlog.Position
	// Supersedes lists the former runs that the log has. It is set only for a new run.
	Supersedes []string `json:"supersedes,omitempty"`
}

// MatchRequest asks whether a run's input had the given digest at the given position.
type MatchRequest struct {
	eventlog.Run
	Input eventlog.Input `json:"input"`
}

// RoomRequest asks how much may be appended to the log.
type RoomRequest struct {
	// Refusal is the server's error, if the caller's last write could not be stored.
	Refusal string `json:"refusal,omitempty"`
}

// RoomReply says how much room the store has.
type RoomReply struct {
	// Bytes is how much a recorder may append. It leaves room for the views of those events, and for a prune.
	Bytes int `json:"bytes"`
	// Free is how much can be written before NATS or the disk refuses it.
	Free int `json:"free"`
	// Settling is true while the views are behind the log, so that there may be more room in a moment.
	Settling bool `json:"settling,omitzero"`
	// Limit describes the limit, and what to do about it.
	Limit string `json:"limit,omitempty"`
}
