package terminal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Event writes one line for an event that happened at a time, which may be zero. The columns have fixed
// widths, so that the lines of a feed align.
func (p *Printer) Event(event *tasklog.Event, at time.Time) {
	clock := strings.Repeat(" ", len(clockLayout))
	if !at.IsZero() {
		clock = at.Local().Format(clockLayout)
	}
	nameStyle := Cyan
	if event.Type == tasklog.EventFrame {
		nameStyle = Plain
	}
	data := string(event.Data)
	if p.Width > 0 {
		// The line is cut to the width, so there is no need to escape the rest of a large frame.
		data = data[:min(len(data), utf8.UTFMax*p.Width)]
	}
	p.line(fmt.Sprintf("%s  %s  %s  %-17s  %s",
		p.paint(Faint, fmt.Sprintf("%6d", event.Seq)),
		p.paint(Faint, clock),
		p.paint(nameStyle, fmt.Sprintf("%-24s", textfmt.Clean(registry.EventName(event)))),
		textfmt.Clean(event.Task),
		p.paint(Faint, textfmt.EscapeControls(data)),
	))
}

// Why writes a table of the changes of a task's status, with the event behind each.
func (p *Printer) Why(task *tasklog.Task, changes []history.Change) {
	columns := []Column{
		{Title: "SEQ", AlignRight: true},
		{Title: "TIME", Optional: true},
		{Title: "LIFE", AlignRight: true},
		{Title: "STATUS"},
		{Title: "EVENT"},
		{Title: "HOW IT IS KNOWN"},
	}
	rows := make([][]string, len(changes))
	for i, change := range changes {
		var at, life string
		if !change.At.IsZero() {
			at = change.At.Local().Format("2006-01-02T" + clockLayout)
		}
		if task.Life > 1 {
			life = strconv.Itoa(change.Life)
		}
		rows[i] = []string{
			strconv.FormatUint(change.Event.Seq, 10),
			p.paint(Faint, at),
			life,
			styledState(p, change.Status),
			textfmt.Clean(registry.EventName(change.Event)),
			describeBasis(change),
		}
	}
	p.headline(task)
	p.Table(columns, rows)
}

// describeBasis says whether the agent reported a change, or how it was inferred.
func describeBasis(change history.Change) string {
	undoesInferredEnd := change.Inferred && change.EndCause == ""
	if undoesInferredEnd {
		return "inferred: the run went on after all"
	}
	return textfmt.Cause(cmp.Or(change.EndCause, tasklog.EndReported))
}
