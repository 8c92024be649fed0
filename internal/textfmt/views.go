package textfmt

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/tasklog-dev/tasklog"
)

var causeDescriptions = map[tasklog.EndCause]string{
	tasklog.EndReported:  "reported by the agent",
	tasklog.EndDropped:   "inferred: dropped from the agent's inventory without a result",
	tasklog.EndRunClosed: "inferred: the run closed without a result",
	tasklog.EndRunLost:   "inferred: the run's recorder was lost",
	tasklog.EndOrphaned:  "inferred: orphaned, and closed by a guess of the resumed agent",
}

// Cause describes how the end of a life is known. It returns "" for a life that has not ended.
func Cause(cause tasklog.EndCause) string { return causeDescriptions[cause] }

// Outcome formats a status with the cause of its end, as in "failed (reported by the agent)".
func Outcome(status tasklog.Status, cause tasklog.EndCause) string {
	if cause == "" {
		return string(status)
	}
	return fmt.Sprintf("%s (%s)", status, causeDescriptions[cause])
}

const (
	// shortIDLength is how many characters of an id are shown. Commands accept any prefix that is unique.
	shortIDLength = 10
	// maxNameLength is the longest id of an agent that is shown as a task's name.
	maxNameLength = 20
)

// Short returns the start of an id, safe to show.
func Short(id string) string { return Clean(fmt.Sprintf("%.*s", shortIDLength, id)) }

// Names returns a name for each task in a list, to be typed into other commands. That is the agent's id for
// the task if it is easy to type and unique in the list, and otherwise the start of tasklog's own id.
func Names(tasks []tasklog.Task) []string {
	uses := map[string]int{}
	for i := range tasks {
		uses[tasks[i].TaskID]++
	}
	names := make([]string, len(tasks))
	for i := range tasks {
		task := &tasks[i]
		unique := uses[task.TaskID] == 1 && task.SameAs == ""
		if unique && IsEasyToType(task.TaskID) {
			names[i] = task.TaskID
		} else {
			names[i] = Short(task.ID)
		}
	}
	return names
}

// IsEasyToType reports whether an agent's id for a task is short, and can be an argument as it is.
func IsEasyToType(taskID string) bool {
	looksLikeFlag := strings.HasPrefix(taskID, "-")
	return len(taskID) <= maxNameLength && !looksLikeFlag && !strings.ContainsFunc(taskID, needsQuotes)
}

// needsQuotes reports whether a character is awkward to type into a shell.
func needsQuotes(r rune) bool {
	isWordCharacter := unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-'
	return r > unicode.MaxASCII || !isWordCharacter
}

// Flaws lists what is missing from a run's record, as in "2 gaps, 1 refused frame". It returns "" if nothing is.
func Flaws(run *tasklog.Run) string {
	var flaws []string
	add := func(n int, noun string) {
		if n > 0 {
			flaws = append(flaws, Count(n, noun))
		}
	}
	add(run.Gaps, "gap")
	add(run.Refused, "refused frame")
	add(run.Unreadable, "unreadable frame")
	return strings.Join(flaws, ", ")
}

// NotUnderstoodAdvice says what frames that are not understood mean, and what to do about them.
const NotUnderstoodAdvice = "Where frames are not understood, tasks may be missing or wrong. The frames are stored: " +
	"upgrade tasklog to have them read again, or report the agent's version if this is the latest release."

// NotUnderstood counts the frames of a run that are not understood, as in "2 frames of claude-code 2.1.358".
// It returns "" if there are none.
func NotUnderstood(run *tasklog.Run) string {
	if run.NotUnderstood == 0 {
		return ""
	}
	return Count(run.NotUnderstood, "frame") + " of " + Agent(run.Source, run.AgentVersion)
}

// Agent names a version of an agent, as in "claude-code 2.1.358". It is safe to show.
func Agent(source tasklog.Source, version string) string {
	const maxVersion = 40
	return Clean(string(source)) + " " + cmp.Or(Head(Clean(version), maxVersion), "(version unknown)")
}

// FailedAgents counts the failed agents of a finished workflow, as in "2 agents failed". It returns "" if there
// are none, and while the workflow is live, since it may yet retry them.
func FailedAgents(task *tasklog.Task) string {
	failed := task.Workflow.FailedAgents()
	if failed == 0 || !task.Finished {
		return ""
	}
	return Count(failed, "agent") + " failed"
}

// maxProjectBytes is where the name of a project is cut.
const maxProjectBytes = 40

// Project names the project in a folder by the last element of its path, safe to show. It returns "" for an
// unknown folder. The path may be from another system, so both kinds of slash divide it.
func Project(folder string) string {
	const separators = `/\`
	trimmed := strings.TrimRight(folder, separators)
	name := trimmed[strings.LastIndexAny(trimmed, separators)+1:]
	return Head(Clean(cmp.Or(name, folder)), maxProjectBytes)
}
