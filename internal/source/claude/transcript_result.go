package claude

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// receipt is the result of a tool, with the row that holds it and, if that is known, its call.
type receipt struct {
	id, text          string
	row, call, result wire.Object
}

// keepResult takes a row with the result of a tool.
func (s *TranscriptSelector) keepResult(row, block wire.Object) []source.Kept {
	id, text := block.Text("tool_use_id"), plainText(block, "content")
	if ticket, collects := s.Lich.Collecting[id]; collects {
		delete(s.Lich.Collecting, id)
		if launchedTask(row.Object("toolUseResult")) == "" {
			return s.keepNews(row, lich.Collected(text, ticket, block.True("is_error")))
		}
	}
	call := s.calls.release(id)
	tool := firstBlock(call, "tool_use").Text("name")
	result := row.Object("toolUseResult")
	if result == nil && !block.True("is_error") {
		result = resultFromText(tool, text)
	}
	r := receipt{id, text, row, call, result}
	delegates := call == nil || tool == "Agent" || tool == "Task"

	switch {
	case block.True("is_error"):
		if news, ok := lich.CallError(text); ok && delegates {
			return s.keepWorker(r, news)
		}
	case result.Text("status") == "async_launched" && result.Has("agentId") && result.Raw("outputFile") == `""`:
		s.unclaimed = append(s.unclaimed, r)
	case launchedTask(result) != "":
		return s.keepReceipt(r)
	case result.Text("status") == "completed" && result.Has("agentId") && delegates:
		return s.keepAnswer(r)
	case result.Has("task_id") && result.Has("task_type") && (call == nil || slices.Contains([]string{"TaskStop", "KillShell"}, tool)):
		if s.Lich.Tasks[result.Text("task_id")] != "" {
			return s.keepNews(row, []lich.Message{{Kind: lich.Reported, Status: "stopped", Name: result.Text("task_id")}})
		}
		return s.keepOutcome(row, result.Text("task_id"), result.Pick("task_id", "task_type"))
	case result.Has("retrieval_status") && statuses[result.Object("task").Text("status")].Finished():
		task := result.Object("task").Pick("task_id", "task_type", "status", "exitCode")
		return s.keepOutcome(row, task.Text("task_id"), wire.Object{}.With("task", task.JSON()))
	}
	return nil
}

// keepOutcome keeps what a tool's result says of a task.
func (s *TranscriptSelector) keepOutcome(row wire.Object, task string, result wire.Object) []source.Kept {
	if task == "" {
		return nil
	}
	s.settle(task, row, "")
	return []source.Kept{{Task: task, Cut: s.cut(row).With("message", cutToolResults(row)).With("toolUseResult", result.JSON())}}
}

// withCall adds to the first of the kept frames the call that it answers, if that is known.
// The two are one frame, so that nobody sees a task that has no start yet.
func withCall(keep []source.Kept, call wire.Object) []source.Kept {
	if call != nil && len(keep) > 0 {
		keep[0].Cut = keep[0].Cut.With("call", call.Pick("timestamp", "message").JSON())
	}
	return keep
}

func (s *TranscriptSelector) keepReceipt(r receipt) []source.Kept {
	task, row, result, text := launchedTask(r.result), r.row, r.result, r.text
	if result.Has("backgroundTaskId") && strings.Contains(text, "it is terminated when you give your final response") {
		s.Bound = append(s.Bound, task)
	}
	result = withOutputFile(row, result, task)
	path := cmp.Or(result.Text("outputFile"), result.Text("transcriptDir"))
	if home := sessionInPath(path); s.Homes[task] != "" && home != "" && home != s.sessionOf(row) && !result.Has("resumedAgentId") &&
		slices.Contains(s.Notified, hash("guess", task)) {
		return nil // a fork's copy of the launch of a task that it has given up
	}
	s.settle(task, row, path)
	if run := result.Text("runId"); run != "" {
		s.Workflows = with(s.Workflows, run, task)
	}
	return withCall(s.keepOutcome(row, task, cutReceipt(result)), r.call)
}

// keepAnswer takes the result of a subagent that ran in the foreground.
func (s *TranscriptSelector) keepAnswer(r receipt) []source.Kept {
	result, report := r.result, ""
	for block := range result.Objects("content") {
		if text := block.Text("text"); !strings.HasPrefix(text, "<tools-used") {
			report = cmp.Or(report, text)
		}
	}
	if news, ok := lich.Answer(report); ok && result.Raw("totalTokens") == "0" {
		news.Name, news.Branch, news.Checkout = result.Text("agentId"), result.Text("worktreeBranch"), result.Text("worktreePath")
		return s.keepWorker(r, news)
	}
	cut := result.Pick("status", "agentId", "resolvedModel", "totalTokens", "totalToolUseCount", "totalDurationMs")
	return withCall(s.keepOutcome(r.row, result.Text("agentId"), cut.With("content", wire.Quote(report))), r.call)
}

// releaseUnclaimed keeps the held receipts that have turned out to be Claude Code's own.
func (s *TranscriptSelector) releaseUnclaimed(native func(result wire.Object) bool) (keep []source.Kept) {
	s.unclaimed = slices.DeleteFunc(s.unclaimed, func(held receipt) bool {
		if !native(held.result) {
			return false
		}
		keep = append(keep, s.keepReceipt(held)...)
		return true
	})
	return keep
}

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	outputPath  = pattern(`(?:written to|output_file): ([^\n]*?[/\\](\w+)\.output)`)
	sessionPath = pattern(`[/\\]([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})[/\\](?:tasks|subagents)[/\\]`)
)

// sessionInPath returns the session whose folder holds a task's file, or "".
func sessionInPath(path string) string {
	if found := sessionPath().FindStringSubmatch(path); found != nil {
		return found[1]
	}
	return ""
}

// wordings gives, for results that are only text, the members that the result would otherwise have.
// A phrase's groups fill in the members in order.
var wordings = []struct {
	tools   []string
	phrase  func() *regexp.Regexp
	members []string
	fixed   string
}{
	{[]string{"Bash", "PowerShell"}, pattern(`^Command running in background with ID: (\w+)\. Output is`), []string{"backgroundTaskId"}, `{}`},
	{
		[]string{"Bash", "PowerShell"},
		pattern(`(?m)^Command (?:was manually backgrounded by user with |did not complete within its \S+ timeout and was moved to the background \()ID: (\w+)\)?\. Output is`),
		[]string{"backgroundTaskId"}, `{"moved":true}`,
	},
	{[]string{"Agent", "Task"}, pattern(`^Async agent launched successfully\..*\nagentId: (\w+)`), []string{"agentId"}, `{"status":"async_launched"}`},
	{[]string{"Agent", "Task"}, pattern(`(?m)^agentId: (a[0-9a-f]+) `), []string{"agentId"}, `{"status":"completed"}`},
	{[]string{"Monitor"}, pattern(`^Monitor started \(task (\w+)`), []string{"taskId"}, `{"status":"async_launched","taskType":"local_bash"}`},
	{
		[]string{"Workflow"}, pattern(`^Workflow launched in background\. Task ID: (\w+)\nSummary: (.*)\nTranscript dir: .*[/\\](wf_[\w-]+)`),
		[]string{"taskId", "summary", "runId"}, `{"status":"async_launched"}`,
	},
	{
		nil, pattern(`^MCP tool "([^"]+)" is still running after \S+ It was moved to the background as task (\w+)`),
		[]string{"description", "taskId"}, `{"status":"async_launched","taskType":"mcp_task","moved":true}`,
	},
}

// resultFromText stands in for the structured result that a subagent's rows and MCP calls lack.
// It goes by the tool too, so that a file which quotes one of these phrases launches nothing.
func resultFromText(tool, text string) wire.Object {
	if tool == "SendMessage" || tool == "TaskStop" {
		result, _ := wire.Parse([]byte(text)) // other text is no result
		return result
	}
	for _, w := range wordings {
		if !slices.Contains(w.tools, tool) && (w.tools != nil || !strings.HasPrefix(tool, "mcp__")) {
			continue
		}
		if groups := w.phrase().FindStringSubmatch(text); groups != nil {
			result := wire.Split([]byte(w.fixed))
			for i, member := range w.members {
				result = result.With(member, wire.Quote(groups[i+1]))
			}
			return result
		}
	}
	return nil
}
