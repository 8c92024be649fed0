package codex

import (
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Agent describes Codex.
var Agent = &source.Agent{
	Source:    tasklog.SourceCodex,
	Dialects:  []*source.Dialect{Rollout, Snapshots},
	HowToEmit: "Codex is recorded by `tasklog run -- codex exec --json`",
	AddMCPServer: func(server []string) []string {
		return append([]string{"codex", "mcp", "add", "tasklog", "--"}, server...)
	},
	Layout: layout,
	Redaction: source.Redaction{
		Words: []string{"type", "timestamp", "called_at", "kind", "tool", "state", "status", "reason", "history_mode"},
		Kept: `type timestamp id session_id parent_thread_id turn_id call_id process_id cwd cli_version history_mode
			git(commit_hash branch) agent_path agent_nickname agent_role model name kind tool state status reason error
			command cmd script_cmd called_at spent()`,
	},
}

// Rollout is the dialect of a rollout file.
var Rollout = &source.Dialect{
	Name:        "codex-rollout",
	Source:      tasklog.SourceCodex,
	Sparse:      true,
	Recognize:   isRolloutLine,
	Hint:        hint,
	NewSelector: func() source.Selector { return &selector{} },
	FrameID:     func(wire.Object) string { return "" },
	Read:        read,
}

// These are the types of lines and of stored frames. All but the last three are Codex's own words.
const (
	typeMeta         = "session_meta"
	typeContext      = "turn_context"
	typeTurnStarted  = "task_started"
	typeTurnComplete = "task_complete"
	typeTurnAborted  = "turn_aborted"
	typeTokenCount   = "token_count"
	typeUsageRecord  = "token_usage_record"
	typeUserMessage  = "user_message"
	typeCall         = "function_call"
	typeScript       = "custom_tool_call"
	typeOutput       = "function_call_output"
	typeInventory    = "world_state"
	typeCommand      = "CommandExecution"
	typeActivity     = "SubAgentActivity"
	// typeAgentCall is a call of a v1 tool for subagents, whether an item or the call's output tells of it.
	typeAgentCall = "CollabAgentToolCall"
	// typeNotice tells a parent that a child has finished, in either of the two wordings.
	typeNotice = "subagent_notification"
	// typeUsage has the sums of a turn whose end is not known.
	typeUsage = "usage"
	// typeUnknown is a line of any other type that names a task. Its own type is the member "name".
	typeUnknown = "unknown"
)

func isRolloutLine(line wire.Object) bool {
	switch line.Text("type") {
	case typeMeta, typeContext, "event_msg", "response_item":
		return line.Has("timestamp") && line.Object("payload") != nil
	}
	return false
}

const useRollouts = "ingest Codex's rollout files instead, which are in ~/.codex/sessions or $CODEX_HOME/sessions"

// hint explains Codex's other outputs.
func hint(frame wire.Object) string {
	kind := frame.Text("type")
	isItem := strings.HasPrefix(kind, "item.") && frame.Has("item")
	isThreadNotification := frame.Has("method") && frame.Object("params").Has("threadId")
	switch {
	case kind == "thread.started" || kind == "turn.started" || isItem:
		return "this is what `codex exec --json` prints, and it cannot tell how tasks ended; " + useRollouts +
			". Next time, `tasklog run -- codex exec --json` reads them for you"
	case frame.Object("result").Has("codexHome") || isThreadNotification:
		return "this is what `codex app-server` prints; " + useRollouts
	}
	return ""
}

// announcedThread returns the thread that a line of `codex exec --json` says has started, or "".
func announcedThread(line []byte) string {
	if !wire.Contains(line, `"thread`, `_id"`) || wire.Peek(line, "type") != "thread.started" {
		return ""
	}
	return wire.Peek(line, "thread_id")
}
