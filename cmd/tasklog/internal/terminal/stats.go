package terminal

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Stats writes a table with a row for each group and one for the total.
func (p *Printer) Stats(stats *tasklog.Stats) {
	columns := []Column{
		{Title: strings.ToUpper(string(stats.By))},
		{Title: "TASKS", AlignRight: true},
		{Title: "LIVE", AlignRight: true, Optional: true},
		{Title: "FAILED", AlignRight: true},
		{Title: "RATE", AlignRight: true},
		{Title: "STOPPED", AlignRight: true, Optional: true},
		{Title: "ENDED", AlignRight: true, Optional: true},
		{Title: "MEDIAN", AlignRight: true},
		{Title: "P95", AlignRight: true, Optional: true},
		{Title: "MAX", AlignRight: true, Optional: true},
		{Title: "AGENTS", AlignRight: true, Optional: true},
		{Title: "AGENTS FAILED", AlignRight: true, Optional: true},
		{Title: "TOKENS", AlignRight: true},
		{Title: "SPENT", AlignRight: true},
	}
	rows := make([][]string, 0, len(stats.Groups)+1)
	for i := range stats.Groups {
		group := &stats.Groups[i]
		name := cmp.Or(textfmt.Clean(group.Key), p.paint(Faint, "(none)"))
		if stats.By == tasklog.ByFolder && p.Width > 0 {
			name = textfmt.Tail(name, 1, maxColumnWidth-1) // Paths differ at their ends, which the table would cut.
		}
		rows = append(rows, p.statsRow(name, group, &stats.Total))
	}
	rows = append(rows, p.statsRow(p.paint(Bold, "total"), &stats.Total, &stats.Total))
	p.Table(columns, rows)
}

// statsRow returns the cells of a group, in the order of the columns in Stats.
func (p *Printer) statsRow(name string, group, total *tasklog.StatsGroup) []string {
	failed := formatCount(group.Statuses[tasklog.StatusFailed])
	var rate string
	if group.FailureRate != nil {
		rate = fmt.Sprintf("%.1f%%", *group.FailureRate*100)
	}
	if group.Statuses[tasklog.StatusFailed] > 0 {
		failed = p.paint(Red, failed)
		rate = p.paint(Red, rate)
	}
	var median, p95, longest string
	if duration := group.Duration; duration != nil {
		median = formatMillis(duration.Median)
		p95 = formatMillis(duration.P95)
		longest = formatMillis(duration.Max)
	}
	return []string{
		name,
		formatCount(group.Tasks),
		countUnlessNone(liveTasks(group), liveTasks(total)),
		failed,
		rate,
		countUnlessNone(group.Statuses[tasklog.StatusStopped], total.Statuses[tasklog.StatusStopped]),
		countUnlessNone(group.Statuses[tasklog.StatusEnded], total.Statuses[tasklog.StatusEnded]),
		median,
		p95,
		longest,
		countUnlessNone(group.Agents, total.Agents),
		countUnlessNone(group.FailedAgents, total.FailedAgents),
		formatNumber(group.Tokens),
		formatNumber(totalOf(group.Spent)),
	}
}

// countUnlessNone formats a group's count, or returns "" if the total of all groups is zero.
// The table then leaves the column out.
func countUnlessNone(count, total int) string {
	if total == 0 {
		return ""
	}
	return formatCount(count)
}

func liveTasks(group *tasklog.StatsGroup) int {
	counts := group.Statuses
	return counts[tasklog.StatusPending] + counts[tasklog.StatusRunning] + counts[tasklog.StatusWaiting] + counts[tasklog.StatusPaused]
}
