package codex

import (
	"cmp"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// header is what the first line of a rollout says of its thread. Its JSON form is stored in checkpoints.
type header struct {
	Thread string `json:"thread"`
	// Session is the root thread.
	Session string `json:"session"`
	// Origin tells the file from any other of the same thread, such as the one that goes on after a revert.
	Origin string `json:"origin"`
	// IsChild is true for a spawned subagent, and IsInternal for a thread of Codex's own, such as a reviewer.
	IsChild    bool `json:"child,omitzero"`
	IsInternal bool `json:"internal,omitzero"`
	// IsLegacy is true for a file without items.
	IsLegacy bool `json:"legacy,omitzero"`
	// OwnFrom is the ordinal of the first line that is not a copy of the parent's, or 0 if the file does not say.
	OwnFrom int64 `json:"own_from,omitzero"`
}

func readHeader(line wire.Object) header {
	meta := line.Object("payload")
	h := header{Thread: meta.Text("id"), IsLegacy: isLegacy(meta)}
	h.Session = cmp.Or(meta.Text("session_id"), spawnOf(meta).Text("parent_thread_id"), h.Thread)
	h.Origin = h.Thread + " " + meta.Text("history_mode") + " " + line.Text("timestamp")
	h.IsChild = spawnOf(meta) != nil
	h.IsInternal = !h.IsChild && meta.Object("source").Has("subagent")
	if from := meta.Count("subagent_history_start_ordinal"); from != nil {
		h.OwnFrom = *from
	}
	return h
}

func isLegacy(meta wire.Object) bool { return cmp.Or(meta.Text("history_mode"), "legacy") == "legacy" }

// spawnOf returns how a thread was spawned, or nil if it is not a subagent.
func spawnOf(meta wire.Object) wire.Object {
	return meta.Object("source").Object("subagent").Object("thread_spawn")
}

// cutHeader returns the members of a first line that are stored.
func cutHeader(meta wire.Object) wire.Object {
	cut := meta.Pick("id", "session_id", "cwd", "cli_version", "history_mode")
	if git := meta.Object("git"); git != nil {
		cut = cut.With("git", git.Pick("commit_hash", "branch").JSON())
	}
	return append(cut, spawnOf(meta).Pick("parent_thread_id", "agent_path", "agent_nickname", "agent_role")...)
}

// madeAfter reports whether an id was made after a thread's. Codex's ids are UUIDs of version 7, which begin with
// the time. Any other id is taken to be older, because only earlier releases made those.
func madeAfter(id, thread string) bool {
	const versionIndex = 14
	return source.IsUUID(id) && id[versionIndex] == '7' && id > thread
}
