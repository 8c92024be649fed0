package index

import (
	"encoding/json"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Each of these replies has the JSON form of the type that it embeds. Its own field shadows the embedded
// one of the same name, so that views pass from the stream to the client without being decoded.

// TaskList is a [tasklog.TaskList] whose views are still JSON.
type TaskList struct {
	Tasks []json.RawMessage `json:"tasks"`
	tasklog.TaskList
}

// RunList is a [tasklog.RunList] whose views are still JSON.
type RunList struct {
	Runs []json.RawMessage `json:"runs"`
	tasklog.RunList
}

// ChangePage is a [protocol.ChangePage] whose views are still JSON.
type ChangePage struct {
	Changes []Change `json:"changes"`
	protocol.ChangePage
}

// Change is a [tasklog.Change] whose view is still JSON.
type Change struct {
	tasklog.Change
	Task json.RawMessage `json:"task,omitzero"`
}

// EndingList is a [protocol.NoticePage] whose views are still JSON.
type EndingList struct {
	Endings []Ending `json:"endings"`
	protocol.NoticePage
}

// Ending is a [tasklog.TaskEnding] whose view is still JSON.
type Ending struct {
	tasklog.Ending
	Task json.RawMessage `json:"task"`
}
