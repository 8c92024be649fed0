package protocol

import "github.com/tasklog-dev/tasklog"

// These are the methods of the active projector.
const (
	// Projector returns the projector's state.
	Projector = Method[struct{}, tasklog.ProjectorState]("tasklog.query.projector")
	// Rebuild starts a rebuild and returns at once. Its progress shows in ProjectorState.
	Rebuild = Method[RebuildRequest, tasklog.RebuildState]("tasklog.admin.rebuild")
)

// RebuildRequest asks for a new generation.
type RebuildRequest struct {
	// Verify compares the new generation with the serving one, and does not switch.
	Verify bool `json:"verify,omitzero"`
	// Reason is set by a service that has found the views damaged.
	Reason string `json:"reason,omitempty"`
}
