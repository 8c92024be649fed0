package tasklog

import (
	"encoding/json"
	"time"
)

// Event is one entry of the log.
type Event struct {
	// Seq is the event's place in this log. Nothing else about an event depends on the log.
	Seq uint64 `json:"seq,omitzero"`
	// ID is a ULID.
	ID      string    `json:"id"`
	Type    EventType `json:"type"`
	Session string    `json:"session"`
	Run     string    `json:"run"`
	// Task is the agent's id of the task, or empty for an event of the whole run.
	Task string `json:"task,omitempty"`
	// Ordinal counts a run's events from 1. In an event of the service, it is the ordinal that the run had reached.
	Ordinal uint64 `json:"ordinal"`
	// Time is when the recorder received the frame.
	Time time.Time `json:"time"`
	// Dialect names the wire format of a frame.
	Dialect string `json:"dialect,omitempty"`

	// Live is true if the frame was received as it was emitted, so that Time can stand for it.
	Live bool `json:"live,omitzero"`
	// Cut is true if the frame was cut down to what views need.
	Cut bool `json:"cut,omitzero"`
	// Redacted is true if text in the frame was replaced or left out.
	Redacted bool `json:"redacted,omitzero"`

	// InputPosition counts the task-bearing frames read so far, and InputDigest is a hash of
	// them before cutting and redaction. A recorder resumes from these.
	InputPosition uint64 `json:"input_position,omitzero"`
	InputDigest   string `json:"input_digest,omitempty"`
	// Chain is a SHA-256 of this event and the Chain of the run's event before it.
	Chain string `json:"chain"`

	// Data is the frame, or the details of another type of event. It is a JSON object.
	Data json.RawMessage `json:"data"`
}

// EventType says what an event's Data holds.
type EventType string

// Events that a run's recorder writes.
const (
	EventFrame     EventType = "frame"
	EventRunOpened EventType = "run_opened"
	EventRunClosed EventType = "run_closed"
	EventRefused   EventType = "refused" // a frame was past a limit
	EventGap       EventType = "gap"     // frames had to be given up
	// EventFill is a frame that was missing from its run, stored when its input was recorded again.
	// Its InputPosition is its own, and so earlier than that of the event before it.
	EventFill EventType = "fill"
	// EventFilled confirms or rejects the fill events before it.
	EventFilled EventType = "filled"
)

// Events that the service writes about a run.
const (
	EventTick          EventType = "tick"      // the grace for an ending has passed
	EventRunLost       EventType = "run_lost"  // the recorder's heartbeat lapsed
	EventRunFound      EventType = "run_found" // the heartbeat is back
	EventStopRequested EventType = "stop_requested"
	EventErased        EventType = "erased" // the run was pruned
	// EventDamaged says that the log has lost events, and EventRepaired that a repair has accounted for
	// them. Those about the log as a whole have the session "tasklog" and a run id of zeros.
	EventDamaged  EventType = "damaged"
	EventRepaired EventType = "repaired"
)

// FromService reports whether the service writes events of this type, outside the run's chain.
func (t EventType) FromService() bool {
	switch t {
	case EventTick, EventRunLost, EventRunFound, EventStopRequested, EventErased, EventDamaged, EventRepaired:
		return true
	}
	return false
}
