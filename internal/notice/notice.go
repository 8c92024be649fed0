package notice

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"

	"github.com/tasklog-dev/tasklog/internal/source/exec"
)

// The most that the text of a notice holds.
const (
	maxTitle        = 100
	maxError        = 200
	maxSummary      = 400
	maxSummaryLines = 5
)

// Notice is the view of a task as one of its lives ended.
type Notice struct {
	tasklog.Task
	Notice Details `json:"notice"`

	key tasklog.EndingKey
}

// Details is what a notice adds to the view.
type Details struct {
	// ID is the same whenever this notice is delivered, and differs for a correction.
	ID string `json:"id"`
	// Corrects is the status that an earlier notice gave for this life.
	Corrects tasklog.Status `json:"corrects,omitempty"`
	Text     string         `json:"text"`
}

func newNotice(e *tasklog.TaskEnding) *Notice {
	n := &Notice{Task: viewAt(e), key: tasklog.EndingKey{Seq: e.Seq, Task: e.Task.ID, Life: e.Life}}
	n.Notice = Details{ID: fmt.Sprintf("%s-%d-%d", n.ID, e.Life, e.Seq), Corrects: e.Corrects}
	n.Notice.Text = n.text()
	return n
}

// viewAt returns the view as of an ending, since when the task may have been resumed or corrected.
func viewAt(e *tasklog.TaskEnding) tasklog.Task {
	t := e.Task.AtLife(e.Life)
	if t.Status != e.Status {
		t.NativeStatus, t.Summary, t.Error, t.ExitCode, t.EndedAt = "", "", "", nil, time.Time{}
		t.Status, t.EndCause = e.Status, e.Cause
	}
	t.Finished, t.Settled, t.CanStop = true, true, false
	return t
}

// text is a few lines for a model. What the task wrote is quoted, so it cannot pass for a notice.
func (n *Notice) text() string {
	name := textfmt.Names([]tasklog.Task{n.Task})[0]
	lines := []string{n.headline(name)}
	if n.Error != "" {
		lines = append(lines, "> "+textfmt.Head(textfmt.Clean(n.Error), maxError))
	}
	// The end of a command's output says most, and the start of an agent's report.
	summary, answered := textfmt.Plain(n.Summary), n.Details[exec.SummaryDetail] != ""
	short := textfmt.Head(strings.Join(strings.Fields(summary), " "), maxSummary)
	if n.Source == tasklog.SourceExec && !answered {
		short = textfmt.Tail(summary, maxSummaryLines, maxSummary)
	}
	for line := range strings.Lines(short) {
		lines = append(lines, "> "+textfmt.Clean(line))
	}
	switch {
	case n.OutputFile != "" && n.Kind == tasklog.KindShell && !answered:
		lines = append(lines, "Output: tasklog logs "+name)
	case strings.HasSuffix(short, "…"):
		lines = append(lines, "The rest: tasklog show "+name)
	}
	return strings.Join(lines, "\n")
}

func (n *Notice) headline(name string) string {
	line := "Task " + name
	if n.Notice.Corrects != "" {
		line = fmt.Sprintf("Correction: task %s, given earlier as %s,", name, n.Notice.Corrects)
	}
	if n.Life > 1 {
		line += fmt.Sprintf(" (life %d)", n.Life)
	}
	line += " " + string(n.Status)
	if n.ExitCode != nil && n.Status == tasklog.StatusFailed {
		line += fmt.Sprintf(" with exit code %d", *n.ExitCode)
	}
	if n.EndCause != tasklog.EndReported {
		line += strings.TrimPrefix(textfmt.Outcome(n.Status, n.EndCause), string(n.Status))
	} else if elapsed, known := n.Elapsed(n.EndedAt); known {
		line += " after " + textfmt.Duration(elapsed)
	}
	if title := cmp.Or(n.Title, n.Command); title != "" {
		line += ": " + textfmt.Head(textfmt.Clean(title), maxTitle)
	}
	return line
}
