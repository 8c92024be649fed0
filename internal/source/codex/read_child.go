package codex

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// These keys of the memo, each followed by a child's thread id, say what the parent knows of the child.
const (
	// memoLive is set while the parent has not heard of the end of the child's latest life.
	memoLive = "live "
	// memoOwed is set while the notice of a life whose end the parent has heard of is still to come.
	memoOwed = "owed "
)

func (r *reading) childIsLive() bool { return r.memo[memoLive+r.task] != "" }

// child returns a secondhand update about the frame's task.
func (r *reading) child(signal source.Signal) source.Update {
	update := r.subagent(signal)
	update.Secondhand = true
	update.Parent = r.memo[memoOwner]
	return update
}

// startChild begins a life of the child, unless it is live. Input to a live child joins its turn.
func (r *reading) startChild() {
	if r.childIsLive() {
		return
	}
	r.memo[memoLive+r.task] = "true"
	update := r.child(source.Start)
	update.Prompt = r.frame.Text("prompt")
	update.Title = cmp.Or(update.Title, titleOf(update.Prompt), r.frame.Text("agent_nickname"))
	r.add(update)
}

// endChild adds an update that ends the life that the parent knows of, or says more of its end.
func (r *reading) endChild(update source.Update, status tasklog.Status, word string) {
	delete(r.memo, memoLive+r.task)
	update.Status = status
	update.NativeStatus = word
	r.add(update)
}

// stopChild ends the child's life, unless that is over. Codex records a stop even then.
func (r *reading) stopChild(word string) {
	if r.childIsLive() {
		r.endChild(r.child(source.End), tasklog.StatusStopped, word)
	}
}

func (r *reading) readActivity() {
	switch r.frame.Text("kind") {
	case "started":
		r.startChild()
	case "interacted":
		if r.frame.Text("tool") == toolFollowUp {
			r.startChild()
		}
	case stateInterrupted:
		r.stopChild(stateInterrupted)
	case stateCompleted:
		update := r.child(source.End)
		if turn, hasTurn := strings.CutPrefix(r.frame.Text("id"), "subagent-completed-"); hasTurn {
			update.Life = turn
		}
		r.memo[memoOwed+r.task] = stateCompleted
		r.endChild(update, tasklog.StatusCompleted, stateCompleted)
	default:
		r.facts.NotUnderstood = true
	}
}

// readAgentCall reads a call of v1. The state in it is that from before the call took effect.
func (r *reading) readAgentCall() {
	tool := r.frame.Text("tool")
	wasLive := r.childIsLive()
	// Only a notice is trusted to correct an end, because a late wait calls a child that failed completed.
	if wasLive {
		r.readChildState()
	}
	switch tool {
	case toolSpawn:
		r.startChild()
	case toolInput:
		if wasLive && !r.childIsLive() {
			r.memo[memoOwed+r.task] = r.frame.Text("state")
		}
		r.startChild()
	case toolClose:
		r.stopChild(stateShutDown)
	case toolWait, "resume_agent":
	default:
		r.facts.NotUnderstood = true
	}
}

// readNotice reads a notice. That waits for the parent's next request to the model, by which time the child may
// have begun another life.
func (r *reading) readNotice() {
	owed := r.memo[memoOwed+r.task]
	delete(r.memo, memoOwed+r.task)
	isOfEarlierLife := owed != "" && r.childIsLive()
	// A result may begin with the words by which a notice tells of an error.
	contradictsActivity := owed == stateCompleted && r.frame.Text("state") != stateCompleted
	if !isOfEarlierLife && !contradictsActivity {
		r.readChildState()
	}
}

// readChildState ends the child's life if the frame's state is a finished one.
func (r *reading) readChildState() {
	update := r.child(source.End)
	switch state := r.frame.Text("state"); state {
	case stateCompleted:
		update.Summary = r.frame.Text("result")
		if update.Summary == "" {
			r.endChild(update, tasklog.StatusEnded, "")
			return
		}
		r.endChild(update, tasklog.StatusCompleted, state)
	case stateErrored:
		update.Error = errorOf(r.frame)
		r.endChild(update, tasklog.StatusFailed, state)
	case stateShutDown, stateInterrupted:
		r.stopChild(state)
	case stateNotFound:
		update.Vanished = true
		r.endChild(update, tasklog.StatusEnded, "")
	case "", statePending, stateRunning:
	default:
		r.facts.NotUnderstood = true
	}
}
