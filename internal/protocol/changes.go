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

// ChangePage holds consecutive changes.
type ChangePage struct {
	Changes []tasklog.Change `json:"changes"`
	// Cursor is where the next request resumes.
	Cursor tasklog.Cursor `json:"cursor"`
	// More is true if further changes are ready, so that the next request would not wait.
	More bool `json:"more,omitzero"`
	// Note is as in a [tasklog.TaskList].
	Note string `json:"note,omitempty"`
}

// EndingsRequest asks for the endings after a position, in order. A key without a task stands for
// the end of its sequence. The filter's Status applies to the ending, not to the task.
type EndingsRequest struct {
	tasklog.Filter
	After tasklog.EndingKey `json:"after"`
	Limit int               `json:"limit,omitzero"`
	// Wait holds the reply back until there is an ending, for up to 5 seconds. It accepts a source that
	// the log does not have yet.
	Wait bool `json:"wait,omitzero"`
}
