package terminal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Stats writes a table of totals. A count that is zero throughout has no column.
func (p *Printer) Stats(stats *tasklog.Stats) {
	rows := make([][]string, 0, len(stats.Groups)+1)
	for i := range stats.Groups {
		group := &stats.Groups[i]
		rows = append(rows, p.totalsRow(cmp.Or(textfmt.Clean(group.Key), p.paint(Faint, "(none)")), group, &stats.Total))
	}
	rows = append(rows, p.totalsRow(p.paint(Bold, "total"), &stats.Total, &stats.Total))
	figure := func(title string) Column { return Column{Title: title, Right: true} }
	spare := func(title string) Column { return Column{Title: title, Right: true, Spare: true} }
	p.Table([]Column{
		{Title: strings.ToUpper(string(stats.By))}, figure("TASKS"), spare("LIVE"), figure("FAILED"), figure("RATE"), spare("STOPPED"), spare("ENDED"),
		figure("MEDIAN"), spare("P95"), spare("MAX"), spare("AGENTS"), spare("AGENTS FAILED"), figure("TOKENS"),
	}, rows)
}

func (p *Printer) totalsRow(name string, t, total *tasklog.StatsGroup) []string {
	count := func(of func(*tasklog.StatsGroup) int) string {
		if of(total) == 0 {
			return ""
		}
		return humanize.Comma(int64(of(t)))
	}
	with := func(statuses ...tasklog.Status) string {
		return count(func(t *tasklog.StatsGroup) (n int) {
			for _, status := range statuses {
				n += t.Statuses[status]
			}
			return n
		})
	}
	var rate, median, p95, longest string
	if t.FailureRate != nil {
		rate = fmt.Sprintf("%.1f%%", 100**t.FailureRate)
	}
	failed := humanize.Comma(int64(t.Statuses[tasklog.StatusFailed]))
	if failed != "0" {
		failed, rate = p.paint(Red, failed), p.paint(Red, rate)
	}
	if d := t.Duration; d != nil {
		format := func(ms int64) string { return textfmt.Duration(time.Duration(ms) * time.Millisecond) }
		median, p95, longest = format(d.Median), format(d.P95), format(d.Max)
	}
	return []string{
		name, humanize.Comma(int64(t.Tasks)),
		with(tasklog.StatusPending, tasklog.StatusRunning, tasklog.StatusWaiting, tasklog.StatusPaused),
		failed, rate, with(tasklog.StatusStopped), with(tasklog.StatusEnded), median, p95, longest,
		count(func(t *tasklog.StatsGroup) int { return t.Agents }), count(func(t *tasklog.StatsGroup) int { return t.FailedAgents }), number(t.Tokens),
	}
}

// StatsCSV writes the groups as CSV. It has no row for the total, which a sum would count again.
func (p *Printer) StatsCSV(stats *tasklog.Stats) error {
	return writeCSV(p, stats.Groups, func(t *tasklog.StatsGroup) []cell {
		var rate string
		if t.FailureRate != nil {
			rate = strconv.FormatFloat(*t.FailureRate, 'f', 4, 64)
		}
		var median, p95, longest, sum *int64
		if d := t.Duration; d != nil {
			median, p95, longest, sum = &d.Median, &d.P95, &d.Max, &d.Sum
		}
		return append([]cell{
			{string(stats.By), textCell(t.Key)}, {"tasks", numberCell(&t.Tasks)}, {"failure_rate", rate},
			{"median_ms", numberCell(median)}, {"p95_ms", numberCell(p95)}, {"max_ms", numberCell(longest)}, {"sum_ms", numberCell(sum)},
			{"tokens", numberCell(t.Tokens)}, {"agents", numberCell(&t.Agents)}, {"failed_agents", numberCell(&t.FailedAgents)},
		}, statusCells(t.Statuses)...)
	})
}
