package ingest

import (
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// Frame is an open frame: what a program says of its own tasks. docs/guides/your-own-tasks.md has the rules.
// Source and Session are required, and a field that is zero says nothing.
//
// Give frames to a [Poster], or print them as JSON under `tasklog run`.
type Frame struct {
	// ID makes a retry safe. A frame whose ID was seen in its source and session changes nothing.
	ID string `json:"id,omitempty"`
	// Source names the program, and matches [a-z][a-z0-9-]{0,31}.
	Source  tasklog.Source `json:"source"`
	Session string         `json:"session"`
	Time    time.Time      `json:"time,omitzero"`

	// Task names the task that the next fields change. They are those of [tasklog.Task].
	Task     string            `json:"task,omitempty"`
	Status   tasklog.Status    `json:"status,omitempty"`
	Title    string            `json:"title,omitempty"`
	Kind     tasklog.Kind      `json:"kind,omitempty"`
	Parent   string            `json:"parent,omitempty"`
	Activity string            `json:"activity,omitempty"`
	Command  string            `json:"command,omitempty"`
	Prompt   string            `json:"prompt,omitempty"`
	Model    string            `json:"model,omitempty"`
	Summary  string            `json:"summary,omitempty"`
	Error    string            `json:"error,omitempty"`
	ExitCode *int              `json:"exit_code,omitempty"`
	Usage    tasklog.Usage     `json:"usage,omitzero"`
	Workflow *tasklog.Workflow `json:"workflow,omitempty"`
	// Background is true for a task until a frame says otherwise.
	Background *bool `json:"background,omitempty"`

	// Live, unless it is nil, lists all live tasks. One that the run listed before and now omits has ended.
	Live []string `json:"live,omitzero"`
	// LostAfterMS is for how many milliseconds the run may be silent from now on, before it counts as lost.
	LostAfterMS int64 `json:"lost_after_ms,omitzero"`
	// Close says that the run is over.
	Close bool `json:"close,omitzero"`
}

// MarshalJSON returns the frame with the version of its format.
func (f Frame) MarshalJSON() ([]byte, error) {
	type Fields Frame // This type has no methods, so encoding it does not come back here.
	return codec.Marshal(struct {
		Version int `json:"tasklog"`
		Fields
	}{Version: 1, Fields: Fields(f)})
}
