package terminal

import (
	"encoding/csv"
	"regexp"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// csvCell is a value with the name of its column. Scripts rely on the names and on their order, so neither
// may change.
type csvCell struct{ column, value string }

// TasksCSV writes tasks as CSV.
func (p *Printer) TasksCSV(tasks []tasklog.Task) error { return writeCSV(p, tasks, p.taskCells) }

// RunsCSV writes runs as CSV.
func (p *Printer) RunsCSV(runs []tasklog.Run) error { return writeCSV(p, runs, runCells) }

// StatsCSV writes the groups as CSV. It has no row for the total, which a sum would count again.
func (p *Printer) StatsCSV(stats *tasklog.Stats) error {
	return writeCSV(p, stats.Groups, func(group *tasklog.StatsGroup) []csvCell { return groupCells(stats.By, group) })
}

// writeCSV writes a heading and a row for each item. It takes the heading from the cells of a zero item, so
// cellsOf must return the same columns for every item.
func writeCSV[T any](p *Printer, items []T, cellsOf func(*T) []csvCell) error {
	out := csv.NewWriter(p)
	var record []string
	for _, cell := range cellsOf(new(T)) {
		record = append(record, cell.column)
	}
	_ = out.Write(record) // out.Error reports a failure of this write and of those below
	for i := range items {
		for column, cell := range cellsOf(&items[i]) {
			record[column] = cell.value
		}
		_ = out.Write(record)
	}
	out.Flush()
	return out.Error()
}

func (p *Printer) taskCells(task *tasklog.Task) []csvCell {
	var elapsedMillis *int64
	if elapsed, known := task.Elapsed(p.Now()); known {
		elapsedMillis = new(elapsed.Milliseconds())
	}
	var workflow string
	var failedAgents *int
	if task.Workflow != nil {
		workflow = task.Workflow.Name
		failedAgents = new(task.Workflow.FailedAgents())
	}
	cells := []csvCell{
		textCell("id", task.ID),
		textCell("task_id", task.TaskID),
		textCell("kind", task.Kind),
		textCell("title", task.Title),
		textCell("status", task.Status),
		textCell("end_cause", task.EndCause),
		numberCell("exit_code", task.ExitCode),
		timeCell("started_at", task.StartedAt),
		timeCell("ended_at", task.EndedAt),
		timeCell("last_event_at", task.LastEventAt),
		numberCell("elapsed_ms", elapsedMillis),
		numberCell("tokens", task.Usage.Tokens),
		numberCell("tool_uses", task.Usage.ToolUses),
		numberCell("life", &task.Life),
		{column: "hidden", value: hiddenReason(task)},
		textCell("model", task.Model),
		textCell("workflow", workflow),
		textCell("parent", task.Parent),
		textCell("source", task.Source),
		textCell("session", task.Session),
		textCell("run", task.Run),
		textCell("command", task.Command),
		textCell("summary", task.Summary),
		textCell("error", task.Error),
		numberCell("failed_agents", failedAgents),
		textCell("folder", task.Folder),
		textCell("host", task.Host),
		textCell("user", task.User),
		textCell("commit", task.Commit),
		textCell("branch", task.Branch),
		textCell("labels", textfmt.Labels(task.Labels)),
	}
	return append(cells, spentCells(task.Spent)...)
}

func runCells(run *tasklog.Run) []csvCell {
	cells := []csvCell{
		textCell("id", run.ID),
		textCell("session", run.Session),
		textCell("source", run.Source),
		textCell("status", run.Status),
		numberCell("exit_code", run.ExitCode),
		textCell("signal", run.Signal),
		timeCell("recorded_at", run.RecordedAt),
		timeCell("started_at", run.StartedAt),
		timeCell("ended_at", run.EndedAt),
		numberCell("events", &run.Events),
		numberCell("gaps", &run.Gaps),
		numberCell("refused", &run.Refused),
		numberCell("unreadable", &run.Unreadable),
		textCell("labels", textfmt.Labels(run.Labels)),
		textCell("input", run.Input),
		textCell("host", run.Host),
		textCell("folder", run.Folder),
		textCell("commit", run.Commit),
		textCell("agent_version", run.AgentVersion),
		textCell("model", run.Model),
	}
	cells = append(cells, statusCells(run.Tasks)...)
	cells = append(cells, numberCell("not_understood", &run.NotUnderstood), textCell("superseded_by", run.SupersededBy))
	cost := csvCell{column: "cost_usd"}
	if run.CostUSD != nil {
		cost.value = strconv.FormatFloat(*run.CostUSD, 'f', -1, 64)
	}
	return append(cells, cost, textCell("user", run.User), textCell("branch", run.Branch))
}

func groupCells(by tasklog.Grouping, group *tasklog.StatsGroup) []csvCell {
	var rate string
	if group.FailureRate != nil {
		rate = strconv.FormatFloat(*group.FailureRate, 'f', 4, 64)
	}
	var median, p95, longest, sum *int64
	if duration := group.Duration; duration != nil {
		median = &duration.Median
		p95 = &duration.P95
		longest = &duration.Max
		sum = &duration.Sum
	}
	cells := []csvCell{
		textCell(string(by), group.Key),
		numberCell("tasks", &group.Tasks),
		{column: "failure_rate", value: rate},
		numberCell("median_ms", median),
		numberCell("p95_ms", p95),
		numberCell("max_ms", longest),
		numberCell("sum_ms", sum),
		numberCell("tokens", group.Tokens),
		numberCell("agents", &group.Agents),
		numberCell("failed_agents", &group.FailedAgents),
	}
	cells = append(cells, statusCells(group.Statuses)...)
	cells = append(cells, spentCells(group.Spent)...)
	return append(cells, numberCell("spent_unknown", &group.SpentUnknown))
}

// statusCells returns a cell for every status, with its count of tasks.
func statusCells(counts map[tasklog.Status]int) []csvCell {
	var cells []csvCell
	for _, status := range tasklog.Statuses() {
		cells = append(cells, csvCell{column: string(status), value: strconv.Itoa(counts[status])})
	}
	return cells
}

// formulaStart matches what a spreadsheet would evaluate: a sign, plain or full-width, at the start of a
// cell. In locales that separate lists with semicolons, a cell also starts after each of those.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[-=+@－＝＋＠])`)

// textCell returns text as one line, with an apostrophe before anything that a spreadsheet would evaluate.
func textCell[S ~string](column string, text S) csvCell {
	value := formulaStart.ReplaceAllString(textfmt.Clean(string(text)), "$1'$2")
	return csvCell{column: column, value: value}
}

// numberCell returns an empty cell for nil.
func numberCell[N int | int64 | uint64](column string, n *N) csvCell {
	if n == nil {
		return csvCell{column: column}
	}
	return csvCell{column: column, value: strconv.FormatInt(int64(*n), 10)}
}

// timeCell returns a time in UTC, or an empty cell for the zero time.
func timeCell(column string, at time.Time) csvCell {
	if at.IsZero() {
		return csvCell{column: column}
	}
	return csvCell{column: column, value: at.UTC().Format("2006-01-02T15:04:05.000Z")}
}
