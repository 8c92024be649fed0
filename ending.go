package tasklog

// Ending says that one life of a task has settled.
type Ending struct {
	// Seq is the sequence of the event that settled the life, so it is the same after a rebuild.
	Seq    uint64   `json:"seq"`
	Life   int      `json:"life"`
	Status Status   `json:"status"`
	Cause  EndCause `json:"cause"`
	// Corrects is the status of the life's earlier ending, if this one replaces it.
	Corrects Status `json:"corrects,omitempty"`
}

// TaskEnding is an ending with its task's view as it is now, which may be of a later life.
type TaskEnding struct {
	Ending
	Task Task `json:"task"`
}

// EndingKey is a position among a log's endings. The zero EndingKey comes before them all, and one
// without a Task comes after every ending with its Seq.
type EndingKey struct {
	Seq  uint64 `json:"seq"`
	Task string `json:"task,omitempty"`
	Life int    `json:"life,omitzero"`
}

// EndingList is some endings, in order.
type EndingList struct {
	Endings []TaskEnding `json:"endings"`
	// Next is the position after the list. More is true if endings are known to follow it.
	Next EndingKey `json:"next"`
	More bool      `json:"more,omitzero"`
	// Note is as in a [TaskList].
	Note string `json:"note,omitempty"`
}
