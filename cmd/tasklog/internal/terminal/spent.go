package terminal

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tasklog-dev/tasklog"
)

// totalOf returns nil if what was spent is unknown.
func totalOf(spent *tasklog.Spent) *int64 {
	if spent == nil {
		return nil
	}
	return new(spent.Total())
}

// describeTokens returns a task's latest figure, and what that measures if it is less than all the task's calls.
func describeTokens(task *tasklog.Task) string {
	tokens := formatNumber(task.Usage.Tokens)
	switch {
	case tokens == "":
		return ""
	case task.Source == tasklog.SourceClaudeCode && task.Kind == tasklog.KindWorkflow:
		return tokens + " in its agents' latest calls"
	case task.Source == tasklog.SourceClaudeCode:
		return tokens + " in its latest call"
	case task.Source == tasklog.SourceCodex && task.Life > 1:
		return tokens + " in its latest life"
	}
	return tokens
}

func describeSpent(spent *tasklog.Spent) string {
	if spent == nil {
		return ""
	}
	return fmt.Sprintf("%s tokens in all calls: %s input, %s output, %s cache read, %s cache write", humanize.Comma(spent.Total()),
		humanize.Comma(spent.Input), humanize.Comma(spent.Output), humanize.Comma(spent.CacheRead), humanize.Comma(spent.CacheWrite))
}

// spentCells returns the total and its four figures, which are empty if spent is nil.
func spentCells(spent *tasklog.Spent) []csvCell {
	var input, output, cacheRead, cacheWrite *int64
	if spent != nil {
		input = &spent.Input
		output = &spent.Output
		cacheRead = &spent.CacheRead
		cacheWrite = &spent.CacheWrite
	}
	return []csvCell{
		numberCell("spent", totalOf(spent)),
		numberCell("spent_input", input),
		numberCell("spent_output", output),
		numberCell("spent_cache_read", cacheRead),
		numberCell("spent_cache_write", cacheWrite),
	}
}
