package claude

import (
	"strconv"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file reads Claude Code's meter of cost. It covers a conversation with its subagents and workflows. A resume
// or a fork takes it over from a process that exited cleanly, and /clear or a crash resets it.

const (
	// costRowType is the type of the row in which a process saves the meter when it exits.
	costRowType = "cost-state"
	// addedCostMember is the sum of the costs in a result's model_usage_since_last_result, which older releases lack.
	addedCostMember = "cost_since_last_result"
)

// cutResult returns what is stored of the frame that ends a turn.
func cutResult(frame wire.Object) wire.Object {
	cut := cutStreamFrame(frame, "origin", "is_error", "num_turns", "result_index", "duration_ms", "total_cost_usd")
	byModel := frame.Object("model_usage_since_last_result")
	if !frame.Has("model_usage_since_last_result") {
		return cut
	}
	var added float64
	for _, model := range byModel {
		usd := byModel.Object(model.Name).Amount("costUSD")
		if usd == nil {
			return cut
		}
		added += *usd
	}
	return cut.With(addedCostMember, strconv.FormatFloat(added, 'f', -1, 64))
}

// readResultCost returns the reading in a stored result, or nil.
func readResultCost(result wire.Object) *source.Cost {
	usd := result.Amount("total_cost_usd")
	// A result that reports a crash may have zeros in place of its figures.
	if usd == nil || (*usd == 0 && result.True("is_error")) {
		return nil
	}
	return &source.Cost{Conversation: result.Text("session_id"), USD: *usd, Added: result.Amount(addedCostMember)}
}

// keepCostRow keeps a saved reading, unless it is a repeat. The caller has seen that the transcript has a run.
func (s *transcriptSelector) keepCostRow(row wire.Object) []source.Kept {
	cut := row.Pick("type", "sessionId", "totalCostUSD", "startTime")
	isNew := s.markSeen(hashStrings(cut.JSON()))
	if !isNew {
		return nil
	}
	return []source.Kept{{Cut: cut}}
}

// readCostRow returns the reading in a stored row, or nil.
func readCostRow(row wire.Object) *source.Cost {
	usd := row.Amount("totalCostUSD")
	start := row.Time("startTime")
	if usd == nil || start.IsZero() {
		return nil
	}
	return &source.Cost{Conversation: row.Text("sessionId"), USD: *usd, MeterStart: start}
}
