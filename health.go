package tasklog

import "time"

// Health is the state of a log and its views.
type Health struct {
	// Events counts the events that recorders stored, and ServiceEvents the rest.
	Events        uint64 `json:"events"`
	ServiceEvents uint64 `json:"service_events"`
	// Lag counts the messages of the log that the views do not hold yet.
	Lag uint64 `json:"lag"`
	// LastSeq is the sequence of the log's latest message.
	LastSeq uint64 `json:"last_seq"`
	// Unreadable counts the frames that were broken, or that the fold could not read.
	Unreadable uint64 `json:"unreadable"`
	// NotUnderstood sums [Run.NotUnderstood] over the runs that are not superseded. It does not make the log
	// unhealthy. NotUnderstoodByAgent divides the sum, with the most frames first.
	NotUnderstood        uint64          `json:"not_understood"`
	NotUnderstoodByAgent []NotUnderstood `json:"not_understood_by_agent,omitempty"`
	// Tasks counts hidden tasks too, but no copies.
	Tasks    map[Status]int `json:"tasks"`
	Runs     int            `json:"runs"`
	Sessions int            `json:"sessions"`
	// Sources counts the sources that have a task or a run.
	Sources int `json:"sources"`

	// Generation numbers the set of views that is serving. Each rebuild makes a new one.
	Generation int `json:"generation"`
	// Rebuilt says why the generation was built, if nobody asked for it.
	Rebuilt string `json:"rebuilt,omitempty"`
	// Damage says what the log was found to have lost, until someone repairs it.
	Damage string `json:"damage,omitempty"`
	// Unwritable says why the log takes no frames, while that is so.
	Unwritable string `json:"unwritable,omitempty"`
	// Projector is absent if none is running.
	Projector  *ProjectorState `json:"projector,omitempty"`
	LogBytes   uint64          `json:"log_bytes"`
	ViewsBytes uint64          `json:"views_bytes"`
	Replicas   int             `json:"replicas"`
	Disk       Disk            `json:"disk,omitzero"`
	// Warnings says in sentences what needs a person's attention.
	Warnings []string `json:"warnings,omitempty"`
	// Unserved is true if no query service answered. Then tasks, runs and sessions were not counted.
	Unserved bool `json:"unserved,omitzero"`
	// Now is the service's clock.
	Now time.Time `json:"now"`
}

// NotUnderstood counts the frames of one version of an agent that this release does not understand.
type NotUnderstood struct {
	Source Source `json:"source"`
	// AgentVersion is empty for the runs that did not give one.
	AgentVersion string `json:"agent_version,omitempty"`
	Frames       int    `json:"frames"`
	// Runs counts the runs that hold the frames.
	Runs int `json:"runs"`
}

// Disk is how much room a log takes and has left. A figure that is unknown is absent.
type Disk struct {
	// UsedBytes is what NATS counts against LimitBytes: all of the account's messages.
	// Recording stops shortly before the limit.
	UsedBytes  uint64 `json:"used_bytes,omitzero"`
	LimitBytes uint64 `json:"limit_bytes,omitzero"`
	// FileBytes is the size of the private daemon's files, and FreeBytes the room on their disk.
	FileBytes uint64 `json:"file_bytes,omitzero"`
	FreeBytes uint64 `json:"free_bytes,omitzero"`
}

// ProjectorState is what the active projector says of itself.
type ProjectorState struct {
	ID   string `json:"id"`
	Host string `json:"host,omitempty"`
	PID  int    `json:"pid"`
	// Trouble is the error that keeps it from folding, if any.
	Trouble string `json:"trouble,omitempty"`
	// Rebuild is the rebuild in progress, or the latest one.
	Rebuild *RebuildState `json:"rebuild,omitempty"`
}

// RebuildState is the progress or the result of a rebuild.
type RebuildState struct {
	ID     string `json:"id"`
	Verify bool   `json:"verify,omitzero"`
	// Reason says why it began, if nobody asked for it.
	Reason string `json:"reason,omitempty"`
	// Folded and Total are sequences of the log.
	Folded uint64 `json:"folded"`
	Total  uint64 `json:"total"`
	Done   bool   `json:"done"`
	Error  string `json:"error,omitempty"`
	// Damaged is true if the log has lost events, and has not been repaired.
	Damaged bool `json:"damaged,omitzero"`
	// Generation is the number of the generation that serves afterwards.
	Generation int `json:"generation,omitzero"`
	// Differences counts the records that a verification found to differ, and Examples names a few.
	Differences int      `json:"differences,omitzero"`
	Examples    []string `json:"examples,omitempty"`
}
