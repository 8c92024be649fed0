package codex

import (
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// memoTurn is the key of the memo that holds the id of a subagent's current turn.
const memoTurn = "turn"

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
	update := r.inTurn(source.Start)
	update.StartedAt = r.facts.At
	r.readUsage(&update)
	r.add(update)
}

func (r *reading) readPrompt() {
	update := r.inTurn(source.Progress)
	update.Prompt = r.frame.Text("prompt")
	update.Title = cmp.Or(titleOf(update.Prompt), r.memo[memoNickname])
	r.add(update)
}

// readProgress reads the sums of a turn. They may be a snapshot of a turn that was killed, so they revive nothing.
func (r *reading) readProgress() {
	update := r.inTurn(source.Describe)
	r.readUsage(&update)
	r.add(update)
}

func (r *reading) readTurnEnd() {
	update := r.inTurn(source.Notify)
	update.EndedAt = r.facts.At
	update.Summary = r.frame.Text("result")
	update.Error = errorOf(r.frame)
	if r.frame.Has("spent") {
		r.readUsage(&update)
	}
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
