package terminal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// clockLayout is the time of day of an event.
const clockLayout = "15:04:05.000"

// formatNumber formats a figure with separators, or returns "" if it is unknown.
func formatNumber(n *int64) string {
	if n == nil {
		return ""
	}
	return humanize.Comma(*n)
}

func formatCount(n int) string { return humanize.Comma(int64(n)) }

func formatMillis(millis int64) string {
	return textfmt.Duration(time.Duration(millis) * time.Millisecond)
}

// formatExitCode returns "" if the code is unknown.
func formatExitCode(code *int) string {
	if code == nil {
		return ""
	}
	return strconv.Itoa(*code)
}

// shortTime formats a time for a table, or returns "" for the zero time. On a terminal it leaves out the
// parts that matter least at the time's age. In a pipe the form is fixed, so that scripts can rely on it.
func (p *Printer) shortTime(at time.Time) string {
	at = at.Local()
	now := p.Now().Local()
	switch {
	case at.IsZero():
		return ""
	case !p.Interactive:
		return at.Format("2006-01-02T15:04:05")
	case at.Year() != now.Year():
		return at.Format("2006-01-02")
	case at.YearDay() != now.YearDay():
		return at.Format("Jan 02 15:04")
	}
	return at.Format("15:04:05")
}

// since formats how long ago a time was, or returns "" for the zero time. A time from a clock that is
// ahead counts as now.
func (p *Printer) since(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return textfmt.Duration(max(p.Now().Sub(at), 0))
}

// elapsed formats how long a task has run, or returns "" if that is unknown.
func (p *Printer) elapsed(task *tasklog.Task) string {
	duration, known := task.Elapsed(p.Now())
	if !known {
		return ""
	}
	return textfmt.Duration(duration)
}

// cleanTitle returns a task's title or, if it has none, its command. Failing both, it returns the task's id if
// a person chose that, since a list shows tasklog's own id in place of one that repeats.
func cleanTitle(task *tasklog.Task) string {
	title := cmp.Or(task.Title, task.Command)
	if title == "" && !registry.IsBuiltIn(task.Source) {
		title = task.TaskID
	}
	return textfmt.Clean(title)
}

// hiddenReason says why a task is not listed by default, or returns "" if it is listed.
func hiddenReason(task *tasklog.Task) string {
	switch {
	case task.SameAs != "":
		return "copy"
	case task.Ambient:
		return "ambient"
	case !task.Background:
		return "foreground"
	}
	return ""
}

// currentActivity names the running agents of a workflow. If there are none, it returns the task's activity.
func currentActivity(task *tasklog.Task) string {
	const maxLabels = 5
	var labels []string
	if task.Workflow != nil {
		for _, agent := range task.Workflow.Agents {
			if agent.State == tasklog.AgentRunning {
				labels = append(labels, agent.Label)
			}
		}
	}
	if more := len(labels) - maxLabels; more > 0 {
		labels = append(labels[:maxLabels], fmt.Sprintf("and %d more", more))
	}
	return cmp.Or(strings.Join(labels, ", "), task.Activity)
}
