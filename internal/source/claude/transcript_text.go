package claude

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// textResult describes one wording of a tool's result, and the structured result that it stands for.
type textResult struct {
	// tools lists the tools that use the wording. If it is nil, any MCP tool does.
	tools   []string
	pattern func() *regexp.Regexp
	// captured names the members that the pattern's groups give, in order.
	captured []string
	// fixed is the JSON text of an object with the other members.
	fixed string
}

// textResults is tried in order.
var textResults = []textResult{
	{
		tools:    []string{"Bash", "PowerShell"},
		pattern:  lazyRegexp(`^Command running in background with ID: (\w+)\. Output is`),
		captured: []string{"backgroundTaskId"},
		fixed:    `{}`,
	},
	{
		tools: []string{"Bash", "PowerShell"},
		pattern: lazyRegexp(`(?m)^Command (?:was manually backgrounded by user with ` +
			`|did not complete within its \S+ timeout and was moved to the background \()ID: (\w+)\)?\. Output is`),
		captured: []string{"backgroundTaskId"},
		fixed:    `{"moved":true}`,
	},
	{
		tools:    []string{"Agent", "Task"},
		pattern:  lazyRegexp(`^Async agent launched successfully\..*\nagentId: (\w+)`),
		captured: []string{"agentId"},
		fixed:    `{"status":"async_launched"}`,
	},
	{
		tools:    []string{"Agent", "Task"},
		pattern:  lazyRegexp(`(?m)^agentId: (a[0-9a-f]+) `),
		captured: []string{"agentId"},
		fixed:    `{"status":"completed"}`,
	},
	{
		tools:    []string{"Agent", "Task"},
		pattern:  lazyRegexp(`^Spawned successfully\..*\nagent_id: (\S+)\nname: (\S+)`),
		captured: []string{"agentId", "name"},
		fixed:    `{"status":"teammate_spawned"}`,
	},
	{
		tools:    []string{"Monitor"},
		pattern:  lazyRegexp(`^Monitor started \(task (\w+)`),
		captured: []string{"taskId"},
		fixed:    `{"timeoutMs":0}`,
	},
	{
		tools:    []string{"Workflow"},
		pattern:  lazyRegexp(`^Workflow launched in background\. Task ID: (\w+)\nSummary: (.*)\nTranscript dir: .*[/\\](wf_[\w-]+)`),
		captured: []string{"taskId", "summary", "runId"},
		fixed:    `{"status":"async_launched"}`,
	},
	{
		pattern:  lazyRegexp(`^MCP tool "([^"]+)" is still running after \S+ It was moved to the background as task (\w+)`),
		captured: []string{"description", "taskId"},
		fixed:    `{"status":"async_launched","taskType":"mcp_task","moved":true}`,
	},
}

func (r textResult) isUsedBy(tool string) bool {
	if r.tools == nil {
		return strings.HasPrefix(tool, "mcp__")
	}
	return slices.Contains(r.tools, tool)
}

// resultFromText builds the structured result that a subagent's rows and MCP calls lack, or returns nil.
// A wording counts only from its own tool, so that reading a file which quotes it launches nothing.
func resultFromText(tool, text string) wire.Object {
	if tool == "SendMessage" || tool == "TaskStop" {
		fields, _ := wire.Parse([]byte(text)) // These tools answer in JSON. Any other text gives nil.
		return fields
	}
	for _, candidate := range textResults {
		if !candidate.isUsedBy(tool) {
			continue
		}
		groups := candidate.pattern().FindStringSubmatch(text)
		if groups == nil {
			continue
		}
		fields := wire.Split([]byte(candidate.fixed))
		for i, member := range candidate.captured {
			fields = fields.With(member, wire.Quote(groups[i+1]))
		}
		return fields
	}
	return nil
}
