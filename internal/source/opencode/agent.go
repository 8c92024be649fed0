package opencode

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// Agent describes opencode, of version 2 or 1.
var Agent = &source.Agent{
	Source:   tasklog.SourceOpencode,
	Dialects: []*source.Dialect{V2.Dialect(nil), V1.Dialect(nil)},
	Redaction: source.Redaction{
		IDs:        []string{"task", "life", "agent"},
		Words:      []string{"type", "status", "state", "role", "source", "name", "tool", "signal", "timestamp"},
		Content:    []string{"prompt", "content", "text", "output"},
		NotContent: []string{"input"},
		Phrases: []string{
			// The tags of a notice.
			`^<(?:shell|subagent|tool|execute) `, `">\n`,
			`</?(?:task|task_result|task_error|shell|subagent|tool|execute)>`,
			`<task id="ses_\w+" state="[a-z]+">`,
			// The errors from which an outcome is read.
			`Task cancelled`, `Tool execution aborted`, `The user rejected permission`, `Shell\.NotFoundError`,
		},
		Wording: []string{`^<(?:shell|subagent|tool|execute) (?s:.*?)">\n`},
	},
}
