package claude

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Agent describes Claude Code.
var Agent = &source.Agent{
	Source:    tasklog.SourceClaudeCode,
	Dialects:  []*source.Dialect{Stream, Transcript, Journal, Snapshots},
	HowToEmit: "Claude Code emits frames with `-p --output-format stream-json --verbose`",
	FrameName: frameName,
	// A subagent's output file is a link to its transcript.
	OutputFile: func(task string) (name, target string) { return task + ".output", "agent-" + task + ".jsonl" },
	Redaction:  redaction,
	Command:    &source.Command{Dialect: Stream, IsFrame: isStreamJSON, Answer: finalAnswer},
	Control:    &source.Control{IsEnabled: takesRequests, Stop: stopRequest, Background: backgroundRequest, ReadReply: readReply},
}

func frameName(frame wire.Object) string {
	if frame.Text("type") == "system" {
		return frame.Text("subtype")
	}
	return ""
}

const (
	// orphanPhrase is how a resumed session says that it is guessing at a task's end.
	orphanPhrase = `didn't finish before the previous session ended`
	// summaryStart is where the sentence about a task's end begins, in a member or in a notification.
	summaryStart = `(?:^|<summary>)`
)

var redaction = source.Redaction{
	IDs: []string{"task"},
	Words: []string{
		"type", "subtype", "task_type", "taskType", "kind", "status", "state", "name", "reason", "operation",
		"endedWithRun", "timestamp", "written_at",
	},
	Content: []string{
		"prompt", "promptPreview", "script", "args", "result", "resultPreview", "lastToolSummary", "content", "text", "request", "summary",
	},
	NotContent: []string{
		// In the receipt of a workflow's launch, the summary is the title.
		"toolUseResult.summary", "tool_use_result.summary",
		// The call of a tool is a block of a message's content.
		"input",
	},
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
	},
	Wording: []string{
		summaryStart + `(?:Background [a-z ]+|Agent|Task|Monitor|Dynamic workflow) (?:"[^\n<]*" )?(?:\(run wf_[\w-]+\) )?` +
			`(?:was stopped|finished|stream ended|` + orphanPhrase + `|(?:completed|failed)(?: with exit code -?\d+| \(exit(?: code)? -?\d+\)|: )?)`,
		`<output-file>[^<\n]*</output-file>`,
	},
}
