package terminal

import (
	"encoding/csv"
	"regexp"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// formula finds what a spreadsheet would evaluate: a sign, plain or full-width, at the start of a
// cell. Where lists are separated by semicolons, a cell starts after each of those too.
var formula = regexp.MustCompile(`(^|;)([ "]*[-=+@－＝＋＠])`)

// textCell returns text as one line that a spreadsheet takes as text.
func textCell[S ~string](text S) string {
	return formula.ReplaceAllString(textfmt.Clean(string(text)), "$1'$2")
}

func numberCell[N int | int64 | uint64](n *N) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(int64(*n), 10)
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// cell is a value with the name of its column. Names are promised for good, and so is their order.
type cell struct{ column, value string }

// writeCSV writes a heading, which it takes from the cells of a zero item, and a row for each item.
func writeCSV[T any](p *Printer, items []T, cellsOf func(*T) []cell) error {
	out := csv.NewWriter(p)
	var fields []string
	for _, c := range cellsOf(new(T)) {
		fields = append(fields, c.column)
	}
	_ = out.Write(fields) // out.Error tells, for the rows too
	for i := range items {
		for n, c := range cellsOf(&items[i]) {
			fields[n] = c.value
		}
		_ = out.Write(fields)
	}
	out.Flush()
	return out.Error()
}

// TasksCSV writes tasks as CSV.
func (p *Printer) TasksCSV(tasks []tasklog.Task) error {
	return writeCSV(p, tasks, func(t *tasklog.Task) []cell {
		var elapsed *int64
		if d, known := t.Elapsed(p.Now()); known {
			elapsed = new(d.Milliseconds())
		}
		var workflow string
		if t.Workflow != nil {
			workflow = t.Workflow.Name
		}
		return []cell{
			{"id", textCell(t.ID)}, {"task_id", textCell(t.TaskID)}, {"kind", textCell(t.Kind)}, {"title", textCell(t.Title)},
			{"status", textCell(t.Status)}, {"end_cause", textCell(t.EndCause)}, {"exit_code", numberCell(t.ExitCode)},
			{"started_at", timeCell(t.StartedAt)}, {"ended_at", timeCell(t.EndedAt)}, {"last_event_at", timeCell(t.LastEventAt)},
			{"elapsed_ms", numberCell(elapsed)}, {"tokens", numberCell(t.Usage.Tokens)}, {"tool_uses", numberCell(t.Usage.ToolUses)},
			{"life", numberCell(&t.Life)}, {"hidden", hiddenAs(t)}, {"model", textCell(t.Model)}, {"workflow", textCell(workflow)},
			{"parent", textCell(t.Parent)}, {"source", textCell(t.Source)}, {"session", textCell(t.Session)}, {"run", textCell(t.Run)},
			{"command", textCell(t.Command)}, {"summary", textCell(t.Summary)}, {"error", textCell(t.Error)},
		}
	})
}

// RunsCSV writes runs as CSV.
func (p *Printer) RunsCSV(runs []tasklog.Run) error {
	return writeCSV(p, runs, func(r *tasklog.Run) []cell {
		return append([]cell{
			{"id", textCell(r.ID)}, {"session", textCell(r.Session)}, {"source", textCell(r.Source)}, {"status", textCell(r.Status)},
			{"exit_code", numberCell(r.ExitCode)}, {"signal", textCell(r.Signal)},
			{"recorded_at", timeCell(r.RecordedAt)}, {"started_at", timeCell(r.StartedAt)}, {"ended_at", timeCell(r.EndedAt)},
			{"events", numberCell(&r.Events)}, {"gaps", numberCell(&r.Gaps)},
			{"refused", numberCell(&r.Refused)}, {"unreadable", numberCell(&r.Unreadable)},
			{"labels", textCell(textfmt.Labels(r.Labels))}, {"input", textCell(r.Input)}, {"host", textCell(r.Host)},
			{"folder", textCell(r.Folder)}, {"commit", textCell(r.Commit)},
			{"agent_version", textCell(r.AgentVersion)}, {"model", textCell(r.Model)},
		}, statusCells(r.Tasks)...)
	})
}

func statusCells(counts map[tasklog.Status]int) (cells []cell) {
	for _, status := range tasklog.Statuses() {
		cells = append(cells, cell{string(status), strconv.Itoa(counts[status])})
	}
	return cells
}
