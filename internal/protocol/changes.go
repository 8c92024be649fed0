package protocol

import (
	"github.com/tasklog-dev/tasklog"
)

// ChangesRequest asks for the changes after a cursor. Without one, or with one that can no longer
// be honoured, the reply starts with a reset.
type ChangesRequest struct {
	tasklog.Filter
	Cursor tasklog.Cursor `json:"cursor,omitempty"`
	// Wait holds the reply back until there is a change, for up to 5 seconds.
	Wait bool `json:"wait,omitzero"`
}

// ChangePage is a run of changes.
type ChangePage struct {
	Changes []tasklog.Change `json:"changes"`
	// Cursor is for the next request. More is true if that would not have to wait.
	Cursor tasklog.Cursor `json:"cursor"`
	More   bool           `json:"more,omitzero"`
}

// EndingsRequest asks for the endings after a position, in order. A key without a task stands for
// the end of its sequence. The filter's Status is held against the ending, not the task.
type EndingsRequest struct {
	tasklog.Filter
	After tasklog.EndingKey `json:"after"`
	Limit int               `json:"limit,omitzero"`
	// Wait holds the reply back until there is an ending, for up to 5 seconds.
	Wait bool `json:"wait,omitzero"`
}
