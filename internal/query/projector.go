package query

import "github.com/tasklog-dev/tasklog/internal/rpc"

// The methods of the active projector.
const (
	Projector = rpc.Method[struct{}, ProjectorState]("tasklog.query.projector")
	// Rebuild starts a rebuild and returns at once. Its progress shows in ProjectorState.
	Rebuild = rpc.Method[RebuildRequest, RebuildState]("tasklog.admin.rebuild")
)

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

// RebuildRequest asks for a new generation.
type RebuildRequest struct {
	// Verify compares it with the serving one, and does not switch.
	Verify bool `json:"verify,omitzero"`
	// Reason is set by a service that has found the views damaged.
	Reason string `json:"reason,omitempty"`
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
