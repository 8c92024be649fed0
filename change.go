package tasklog

// Cursor is an opaque position from which a watch resumes.
type Cursor string

// Change is one step of a watch.
type Change struct {
	Type ChangeType `json:"type"`
	// Cursor resumes the watch after this change.
	Cursor Cursor `json:"cursor"`
	// ID is the [Task.ID] of the task that changed or was removed.
	ID   string `json:"id,omitempty"`
	Task *Task  `json:"task,omitempty"`
	// Note is as in a [TaskList]. Only a [ChangeSynced] has one.
	Note string `json:"note,omitempty"`
}

// ChangeType says what a watcher should do with a [Change].
type ChangeType string

// The types of change.
const (
	// ChangeTask carries a task's whole view, which replaces any earlier one.
	ChangeTask ChangeType = "task"
	// ChangeRemoved says that a task no longer passes the filter, or was pruned.
	// It may name a task that the watcher does not hold.
	ChangeRemoved ChangeType = "removed"
	// ChangeReset says to forget every task. A snapshot follows, as changes of type ChangeTask.
	ChangeReset ChangeType = "reset"
	// ChangeSynced says that the watcher has caught up. It comes once after the start of a
	// watch and once after each reset.
	ChangeSynced ChangeType = "synced"
)
