package tasklog

import "time"

// Filter selects tasks. A task must pass every field that is set, and any one value of a list.
// The zero Filter selects background tasks that are neither ambient nor copies.
type Filter struct {
	// All adds foreground tasks, ambient tasks and copies, except those that only repeat their original.
	All    bool     `json:"all,omitzero"`
	Status []Status `json:"status,omitempty"`
	Kind   []Kind   `json:"kind,omitempty"`
	// Source may name the built-in sources, and any other that has a task or a run in the log. A list refuses
	// the rest, and its error names the sources that the log has. A watch waits for them.
	Source []Source `json:"source,omitempty"`
	// IDs are whole values of [Task.ID]. The tasks they name are selected even if hidden.
	IDs []string `json:"ids,omitempty"`
	// Session and Run are ids, or prefixes of ids. An exact session id wins over prefix matches.
	// Session may be any of a run's [Run.SessionIDs]. It selects the session that has the id as its own, and
	// the runs of other sessions that saw the id. If no session has it, it selects those runs' whole sessions.
	// Run selects every task that the run mentioned.
	Session string `json:"session,omitempty"`
	Run     string `json:"run,omitempty"`
	// Parent is the [Task.TaskID] of the launching task.
	Parent string `json:"parent,omitempty"`
	// Labels must all be on one run that mentioned the task.
	Labels map[string]string `json:"labels,omitempty"`
	// Folder keeps the tasks whose [Task.Folder] is one of these absolute paths, or lies below one. Paths are
	// compared as text. A name without a slash keeps those whose folder has it as its last element.
	// A path that ends in "/." leaves out the folders below it, as a group of [ByFolder] does.
	Folder []string `json:"folder,omitempty"`
	// Commit is a [Task.Commit], or a prefix of one.
	Commit string `json:"commit,omitempty"`
	// Branch and User are a whole [Task.Branch] and [Task.User].
	Branch string `json:"branch,omitempty"`
	User   string `json:"user,omitempty"`
	// Since and Until bound when the task started or, if that is unknown, was recorded.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Text is words with white space between them. Each must be found, in any order and ignoring case, in the
	// task's ids or in the first 512 bytes each of its title, command, summary, error and workflow name.
	Text string `json:"text,omitempty"`
	// Title keeps the tasks that [ByTitle] puts in the group with exactly this key.
	Title string `json:"title,omitempty"`
	// FailedAgents keeps the workflows in which an agent has failed, whatever their own status.
	FailedAgents bool `json:"failed_agents,omitzero"`
	// Current keeps the tasks in their session's [Session.Current]. A watch does not take it.
	Current bool `json:"current,omitzero"`
	// SilentSince keeps running agents and workflows that have sent nothing since then.
	// Shells and tool calls send no progress, so they count as silent only if Kind names them.
	// A watch does not take it.
	SilentSince time.Time `json:"silent_since,omitzero"`
}

// RunFilter selects runs. A run must pass every field that is set.
type RunFilter struct {
	Status []RunStatus `json:"status,omitempty"`
	// Source is as in a [Filter].
	Source []Source `json:"source,omitempty"`
	// Session is an id, or else a prefix of ids. It selects as [Filter.Session] does.
	Session string            `json:"session,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	// Folder, Commit, Branch and User are as in a [Filter].
	Folder []string `json:"folder,omitempty"`
	Commit string   `json:"commit,omitempty"`
	Branch string   `json:"branch,omitempty"`
	User   string   `json:"user,omitempty"`
	// Since and Until bound when the run started or, if that is unknown, was recorded.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}
