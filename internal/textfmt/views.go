package textfmt

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/tasklog-dev/tasklog"
)

var causes = map[tasklog.EndCause]string{
	tasklog.EndReported:  "reported by the agent",
	tasklog.EndDropped:   "inferred: dropped from the agent's inventory without a result",
	tasklog.EndRunClosed: "inferred: the run closed without a result",
	tasklog.EndRunLost:   "inferred: the run's recorder was lost",
	tasklog.EndOrphaned:  "inferred: orphaned, and closed by a guess of the resumed agent",
}

// Cause says in words how the end of a life is known.
func Cause(cause tasklog.EndCause) string { return causes[cause] }

// Outcome formats a status with how it is known.
func Outcome(status tasklog.Status, cause tasklog.EndCause) string {
	if cause == "" {
		return string(status)
	}
	return fmt.Sprintf("%s (%s)", status, causes[cause])
}

// shortID is how much of an id is shown. Commands take any prefix that fits only one.
const shortID = 10

// Short returns the start of an id.
func Short(id string) string { return Clean(fmt.Sprintf("%.*s", shortID, id)) }

// Names returns what to call each task in a list: the agent's id where that is short and tells it
// from the others, and otherwise the start of its own.
func Names(tasks []tasklog.Task) []string {
	uses := map[string]int{}
	for i := range tasks {
		uses[tasks[i].TaskID]++
	}
	names := make([]string, len(tasks))
	for i := range tasks {
		t := &tasks[i]
		unique := uses[t.TaskID] == 1 && t.SameAs == ""
		easyToType := len(t.TaskID) <= 20 && !strings.ContainsFunc(t.TaskID, needsQuotes)
		if unique && easyToType {
			names[i] = t.TaskID
		} else {
			names[i] = Short(t.ID)
		}
	}
	return names
}

func needsQuotes(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

// Flaws says what is missing from a run's record, or returns "".
func Flaws(r *tasklog.Run) string {
	var flaws []string
	add := func(n int, noun string) {
		if n > 0 {
			flaws = append(flaws, Count(n, noun))
		}
	}
	add(r.Gaps, "gap")
	add(r.Refused, "refused frame")
	add(r.Unreadable, "unreadable frame")
	return strings.Join(flaws, ", ")
}
