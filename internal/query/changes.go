package query

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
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
type ChangePage[Task any] struct {
	Changes []Change[Task] `json:"changes"`
	// Cursor is for the next request. More is true if that would not have to wait.
	Cursor tasklog.Cursor `json:"cursor"`
	More   bool           `json:"more,omitzero"`
}

// Change has the form of a [tasklog.Change].
type Change[Task any] struct {
	Type   tasklog.ChangeType `json:"type"`
	Cursor tasklog.Cursor     `json:"cursor"`
	ID     string             `json:"id,omitempty"`
	Task   *Task              `json:"task,omitempty"`
}

// EndingKey is a position among endings. It means the same in every generation.
type EndingKey struct {
	Seq  uint64 `json:"seq"`
	Task string `json:"task,omitempty"`
	Life int    `json:"life,omitzero"`
}

// EndingsRequest asks for the endings after a position, in order. A key without a task stands for
// the end of its sequence. The filter's Status is held against the ending, not the task.
type EndingsRequest struct {
	tasklog.Filter
	After EndingKey `json:"after"`
	Limit int       `json:"limit,omitzero"`
	// Wait holds the reply back until there is an ending, for up to 5 seconds.
	Wait bool `json:"wait,omitzero"`
}

// EndingPage is a run of endings.
type EndingPage[Task any] struct {
	Endings []Ending[Task] `json:"endings"`
	// Next is the position after the page. More is true if endings are known to follow it.
	Next EndingKey `json:"next"`
	More bool      `json:"more,omitzero"`
}

// Ending is a settled life, with its task as it is now.
type Ending[Task any] struct {
	stored.Ending
	Task Task `json:"task"`
}
