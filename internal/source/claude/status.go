package claude

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// This file translates Claude Code's words for types and outcomes, which all of its dialects share.

var kindByType = map[string]tasklog.Kind{
	"local_bash":     tasklog.KindShell,
	"local_agent":    tasklog.KindAgent,
	"remote_agent":   tasklog.KindAgent,
	teammateType:     tasklog.KindAgent,
	"monitor_mcp":    tasklog.KindTool,
	"local_workflow": tasklog.KindWorkflow,
	"mcp_task":       tasklog.KindTool,
}

// setType sets an update's type and kind. Workflows and MCP tasks exist only in the background.
func setType(update *source.Update, nativeType string) {
	update.NativeType = nativeType
	update.Kind = kindByType[nativeType]
	if update.Kind == tasklog.KindWorkflow || update.Kind == tasklog.KindTool {
		update.Background = true
	}
}

// typeOfID returns the type of task that an id's first letter and length stand for, or "".
func typeOfID(id string) string {
	const agentIDLength, otherIDLength = 17, 9
	if len(id) == agentIDLength && id[0] == 'a' {
		return "local_agent"
	}
	if len(id) != otherIDLength {
		return ""
	}
	switch id[0] {
	case 'b':
		return "local_bash"
	case 'w':
		return "local_workflow"
	case 'k':
		return "mcp_task"
	default:
		return ""
	}
}

var statusByWord = map[string]tasklog.Status{
	"pending":   tasklog.StatusPending,
	"running":   tasklog.StatusRunning,
	"paused":    tasklog.StatusPaused,
	"completed": tasklog.StatusCompleted,
	"failed":    tasklog.StatusFailed,
	"error":     tasklog.StatusFailed,
	"stopped":   tasklog.StatusStopped,
	"killed":    tasklog.StatusStopped,
	"cancelled": tasklog.StatusStopped,
	"canceled":  tasklog.StatusStopped,
	"timeout":   tasklog.StatusStopped,
	"timed_out": tasklog.StatusStopped,
}

// finishedStatus translates the status of a task that is known to be over. A word that is not that of an
// outcome gives [tasklog.StatusEnded].
func finishedStatus(word string) tasklog.Status {
	if status := statusByWord[word]; status.Finished() {
		return status
	}
	return tasklog.StatusEnded
}

var (
	// guessPattern matches the wordings of a guess, for one task or for several, once their titles are removed.
	guessPattern  = lazyRegexp(`^(?:\d+ background|Background|No completion record) [^\n]*previous (?:session|Claude Code process)`)
	quotedPattern = lazyRegexp(`(?s)".*"`)
)

// isGuessSummary reports whether a summary is one that a resumed agent made up for a task of an earlier
// process. It never guesses that a task has succeeded, so a subagent's own report cannot pass for one.
func isGuessSummary(word, summary string) bool {
	if word == "completed" || !strings.Contains(summary, "previous ") {
		return false
	}
	return guessPattern().MatchString(quotedPattern().ReplaceAllString(summary, ""))
}

// isMarker reports whether an id in a guess is Claude Code's own bookkeeping, and no task.
func isMarker(id string) bool { return strings.HasPrefix(id, "__orphan_summary") }

// exitPhrase matches only after the last quote, so that a task's own description cannot supply it.
var exitPhrase = regexp.MustCompile(`(?:completed|failed) (?:with exit code|\(exit(?: code)?) (-?\d{1,9})[^"]*$`)

// exitCodeInSummary returns a shell's exit code, which is given only in the prose of its summary, or nil.
func exitCodeInSummary(summary string) *int {
	if !strings.Contains(summary, "exit ") {
		return nil
	}
	match := exitPhrase.FindStringSubmatch(summary)
	if match == nil {
		return nil
	}
	code, _ := strconv.Atoi(match[1]) // Nine digits always fit.
	return &code
}
