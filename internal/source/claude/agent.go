package claude

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Agent describes Claude Code.
var Agent = &source.Agent{
	Source:    tasklog.SourceClaudeCode,
	Dialects:  []*source.Dialect{Stream, Transcript, Journal, Snapshots},
	HowToEmit: "Claude Code emits frames with `-p --output-format stream-json --verbose`",
	TextHint:  textHint,
	FrameName: frameName,
	AddMCPServer: func(server []string) []string {
		return append([]string{"claude", "mcp", "add", "--scope", "user", "tasklog", "--"}, server...)
	},
	// A subagent's output file is a link to its transcript.
	OutputFile: func(task string) (name, target string) { return task + ".output", "agent-" + task + ".jsonl" },
	Redaction:  redaction,
	Layout:     layout,
	Command:    &source.Command{Dialect: Stream, IsFrame: isStreamFrame, Answer: finalAnswer},
	Control:    &source.Control{IsEnabled: readsControlRequests, Stop: stopRequest, Background: backgroundRequest, ReadReply: readReply},
}

// frameName names a system frame by its subtype, because all task frames have the type "system".
// A workflow's final file has no type.
func frameName(frame wire.Object) string {
	if frame.Text("type") == "system" {
		return frame.Text("subtype")
	}
	if frame.Has("taskId") && !frame.Has("type") {
		return "final_file"
	}
	return ""
}

const (
	// orphanPhrase ends the summary in which a resumed session guesses at how a task ended.
	orphanPhrase = `didn't finish before the previous session ended`
	// summaryStart matches where the sentence about a task's end begins: at the start of a member, or
	// inside the text of a notification.
	summaryStart = `(?:^|<summary>)`
)

// These lists name what `--omit-content` keeps, as [source.Redaction] describes.
const (
	keptInAll = `type uuid timestamp cwd status description error origin(kind producer) message(` + keptInMessage + `) `

	keptInStream = `subtype session_id agent_id written_at model claude_code_version user_message_uuids trigger
		reason output_file last_tool_name workflow_name report_message_uuids usage() failure(message details) request(subtype tool_name)
		` + keptInTask + ` tasks(` + keptInTask + `) patch(status description error end_time)
		workflow_progress(` + keptInTreeEntry + `) workflow_agent_tool_calls()
		tool_use_result(` + keptInResult + `) `

	keptInTranscript = `operation sessionId agentId version gitBranch teammate_id call(timestamp message(` + keptInMessage + `))
		toolUseResult(` + keptInResult + `) toolError(status error) teammate(type timestamp idleReason failureReason)
		attachment(type taskId taskType description status outputFilePath) lich(` + lich.KeptFields + `) `

	// keptInSideFiles is for a workflow's journal, and for snapshots.
	keptInSideFiles = `label phase phases name runId taskId workflowName startTime last_error(timestamp error) waiting(timestamp name)
		spent(id model timestamp tokens()) workflowProgress(` + keptInTreeEntry + `) `

	keptInTask    = `task_id run_id tool_use_id parent_task_id task_type subagent_type description start_time`
	keptInMessage = `content(type id name tool_use_id input(command description name subagent_type model))`
	// In the receipt of a workflow's launch, the summary is the title.
	keptInResult = `status backgroundTaskId agentId resumedAgentId taskId taskType task_id task_type runId workflowName
		description summary resolvedModel outputFile sessionUrl agentType agent_type agent_id teammate_id name
		task(task_id task_type status)`
	keptInTreeEntry = `type title label phaseTitle agentId model state endedWithRun lastToolName error lastAttemptReason
		queuedAt startedAt lastProgressAt`
)

var redaction = source.Redaction{
	IDs: []string{"task"},
	Words: []string{
		"type", "subtype", "task_type", "taskType", "kind", "status", "state", "name", "reason", "operation",
		"endedWithRun", "idleReason", "timestamp", "written_at",
	},
	Kept:   keptInAll + keptInStream + keptInTranscript + keptInSideFiles,
	Worded: "summary content toolUseResult(content)",
	Phrases: []string{
		summaryStart + `Background `,
		// The tags of a notification, with the ids, statuses and figures in them.
		`<(?:task-id|tool-use-id)>[\w-]+</(?:task-id|tool-use-id)>`,
		`<status>[a-z_]+</status>`,
		`<\w+>\d{1,12}</(?:\w+_tokens|tool_uses|duration_ms)>`,
		`</?(?:task-notification|output-file|summary|result|usage)>`,
		// The phrases from which an outcome or an exit code is read.
		`"? ?(?:completed|failed) (?:with exit code|\(exit(?: code)?) -?\d{1,9}\)?`,
		`" failed: `,
		`"? ?` + orphanPhrase,
		`^` + apiErrorPhrase,
		handedBackPhrase,
	},
	Wording: []string{
		summaryStart + `(?:Background [a-z ]+|Agent|Task|Monitor|Dynamic workflow) (?:"[^\n<]*" )?(?:\(run wf_[\w-]+\) )?` +
			`(?:was stopped|finished|stream ended|` + orphanPhrase + `|(?:completed|failed)(?: with exit code -?\d+| \(exit(?: code)? -?\d+\)|: )?)`,
		`<output-file>[^<\n]*</output-file>`,
		`^` + apiErrorPhrase + `[^\n]*`,
	},
}
