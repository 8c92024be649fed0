package codex

import (
	"cmp"
	"strconv"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// These keys of the memo describe a subagent's current turn.
const (
	memoTurn = "turn"
	// memoTokensBefore is the thread's count of tokens when the turn began.
	memoTokensBefore = "tokens_before"
	memoToolUses     = "tool_uses"
)

func (r *reading) readContext() {
	r.facts.Model = r.frame.Text("model")
	if r.task != "" {
		r.add(r.inTurn(source.Describe))
	}
}

// inTurn returns an update about the life that is the subagent's current turn.
func (r *reading) inTurn(signal source.Signal) source.Update {
	update := r.subagent(signal)
	update.Life = cmp.Or(r.frame.Text("turn_id"), r.memo[memoTurn])
	return update
}

func (r *reading) readTurnStart() {
	if r.task == "" {
		r.facts.Turn = source.UserTurnBegan
		return
	}
	r.memo[memoTurn] = r.frame.Text("turn_id")
	delete(r.memo, memoTokensBefore)
	delete(r.memo, memoToolUses)
	update := r.inTurn(source.Start)
	update.StartedAt = r.facts.At
	r.add(update)
}

func (r *reading) readProgress() {
	update := r.inTurn(source.Progress)
	switch r.frame.Text("type") {
	case typeUserMessage:
		update.Prompt = r.frame.Text("prompt")
		update.Title = cmp.Or(titleOf(update.Prompt), r.memo[memoNickname])
	case typeTokenCount:
		update.Usage.Tokens = r.tokensInTurn()
	default:
		uses, _ := strconv.ParseInt(r.memo[memoToolUses], 10, 64) // The first call finds none.
		r.memo[memoToolUses] = strconv.FormatInt(uses+1, 10)
		update.Usage.ToolUses = new(uses + 1)
		update.LastTool = r.frame.Text("name")
	}
	r.add(update)
}

// tokensInTurn returns how many tokens the turn has used, or nil. Codex counts for the whole thread, and a
// thread may begin with its parent's count.
func (r *reading) tokensInTurn() *int64 {
	total := r.frame.Object("total_token_usage").Count("total_tokens")
	last := r.frame.Object("last_token_usage").Count("total_tokens")
	if total == nil || last == nil {
		return nil
	}
	before, err := strconv.ParseInt(r.memo[memoTokensBefore], 10, 64)
	if err != nil {
		before = *total - *last
		r.memo[memoTokensBefore] = strconv.FormatInt(before, 10)
	}
	return new(max(*total-before, 0))
}

func (r *reading) readTurnEnd() {
	update := r.inTurn(source.Notify)
	update.EndedAt = r.facts.At
	update.Summary = r.frame.Text("result")
	update.Error = errorOf(r.frame)
	switch {
	case r.frame.Text("type") == typeTurnAborted:
		update.Status = tasklog.StatusStopped
		update.NativeStatus = r.frame.Text("reason")
	case r.frame.Has("error"):
		update.Status = tasklog.StatusFailed
		update.NativeStatus = stateErrored
	case update.Summary != "" || r.memo[memoLegacy] == "":
		update.Status = tasklog.StatusCompleted
		update.NativeStatus = stateCompleted
	default:
		// A legacy rollout ends a turn that failed just like this. Only the parent is told more.
		update.Signal = source.End
		update.Status = tasklog.StatusEnded
		update.Tentative = true
	}
	r.add(update)
}
