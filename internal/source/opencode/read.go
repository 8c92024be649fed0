package opencode

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// read returns the facts in a stored frame, given the task that it was kept for and its annotations.
func read(task string, e *event, annotations wire.Object) source.Facts {
	restoreRedactedOutcome(e, annotations)
	e.outcome.error = cmp.Or(e.outcome.error, annotations.Text("error"))
	e.prompt = annotations.Text("prompt")
	e.callerResumed = annotations.True("resumed")
	facts := source.Facts{At: cmp.Or(e.at, annotations.Time("at"), e.ended), NotUnderstood: e.unfamiliar}
	switch {
	case annotations.True("outline"):
		facts.NotUnderstood = true
	case e.kind == sessionCreated:
		facts.SessionID = e.session
		facts.Folder = e.folder
		facts.AgentVersion = e.version
	case e.kind == prompted:
		facts.Turn = source.UserTurnBegan
	case e.kind == stepBegan && task == "":
		facts.Model = e.model
	case task == "":
		facts.Unreadable = true
	default:
		tool := annotations.Text("type")
		base := source.Update{Task: task, Life: annotations.Text("lifeID"), Kind: kindOfTool(tool), NativeType: tool}
		facts.Updates = taskUpdates(base, annotations.Text("agentID"), e)
		facts.Unreadable = facts.Updates == nil
		if e.synthesized {
			markMissedTokens(facts.Updates)
		}
		// An unknown tool is a task only by its job or its request. A subagent that it started is not followed.
		startedSubagent := e.endsCall() && e.child != "" && e.child != e.session
		if base.Kind == tasklog.KindTool && startedSubagent {
			facts.NotUnderstood = true
		}
	}
	return facts
}

// markMissedTokens takes the updates of an event that the stream did not bring. If a subagent ended in such a break,
// its last report of usage may have been missed too.
func markMissedTokens(updates []source.Update) {
	for i := range updates {
		update := &updates[i]
		if update.Kind == tasklog.KindAgent && (update.Signal == source.End || update.Signal == source.Notify) {
			update.Spent = []source.Spending{{Part: "break", Inexact: true}}
		}
	}
}

// restoreRedactedOutcome gives an event the outcome that the selector read from its text, if the stored
// text no longer leads to it.
func restoreRedactedOutcome(e *event, annotations wire.Object) {
	status := tasklog.Status(annotations.Text("status"))
	if !status.Finished() || status == e.outcome.status {
		return
	}
	e.outcome = outcome{status: status, nativeStatus: annotations.Text("state")}
	if e.kind == unknownNotice { // Without its text, a notice of version 1 has no known form.
		e.kind = noticeQueued
		e.unfamiliar = e.outcome.isUnknown()
		e.delivered = true
	}
}

// taskUpdates returns what an event says about the task that update names, and about the caller: the
// subagent that made the task's call, if any. It returns nil if events of this kind are not about tasks.
func taskUpdates(update source.Update, caller string, e *event) []source.Update {
	switch e.kind {
	case stepBegan, sessionBusy, callNamed:
		update.Signal = source.Progress
		update.Model = e.model
		update.LastTool = e.tool
		update.Activity = e.tool
	case tokensUsed:
		if e.tokens != nil {
			update.Usage.Tokens = new(e.tokens.Total())
			update.Spent = []source.Spending{{Tokens: *e.tokens}}
		}
	case sessionInterrupted:
		update.Signal = source.End
		update.Vanished = true
	case sessionAborted:
		setOutcome(&update, source.Notify, e.outcome)
	case turnFailed: // Such a frame is stored only if it follows an end that was called completed.
		update.Signal = source.End
		update.Status = tasklog.StatusCompleted
		update.Error = e.outcome.error
	case callBegan, callProgressed, callReturned, callFailed:
		update.Parent = caller
		return callUpdates(update, e)
	case shellBegan:
		update.OutputFile = e.outputFile
	case shellExited:
		setOutcome(&update, source.End, e.outcome)
		// If the exit does not give the outcome, the call's result or the notice may.
		update.Tentative = update.Status == tasklog.StatusEnded
	case requestAsked:
		return statusUpdates(update, caller, tasklog.StatusWaiting)
	case requestAnswered:
		return statusUpdates(update, caller, tasklog.StatusRunning)
	case noticeQueued:
		matchByAlias(&update)
		setOutcome(&update, source.Notify, e.outcome)
		update.Background = true
		update.NoticeDelivered = &e.delivered
		update.OutputFile = e.outputFile
		update.Title = titleOf(e.input.Text("description"))
	case noticeDelivered:
		matchByAlias(&update)
		update.NoticeDelivered = new(true)
	case taskChecked:
		return checkUpdates(update, e.check)
	default:
		return nil
	}
	return []source.Update{update}
}

// statusUpdates gives a live status to the task that update names, and to its caller if it has one.
func statusUpdates(update source.Update, caller string, status tasklog.Status) []source.Update {
	update.Signal = source.SetStatus
	update.Status = status
	if caller == "" {
		return []source.Update{update}
	}
	return []source.Update{update, {Task: caller, Signal: source.SetStatus, Status: status}}
}

// matchByAlias lets the fold find a task whose launch this recording missed. The frame was then kept under
// the id of its job, which is an alias of the task if another recording has the launch.
func matchByAlias(update *source.Update) {
	if update.Life == "" {
		update.Alias = update.Task
	}
}

// callUpdates returns what an event of a call says about the task that update names, and about its parent.
func callUpdates(update source.Update, e *event) []source.Update {
	update.Call = e.call
	if e.job != "" {
		update.Aliases = []string{e.job}
	}

	var updates []source.Update
	if e.kind == callBegan || e.repeatsCall {
		start := startUpdate(update, e)
		updates = append(updates, start)
		// A call that has only just begun is also what its parent is doing now.
		beginsNow := e.kind == callBegan && !e.synthesized
		if beginsNow && update.Parent != "" {
			updates = append(updates, source.Update{
				Task:     update.Parent,
				Signal:   source.Progress,
				LastTool: update.NativeType,
				Activity: start.Title,
			})
		}
	}

	switch {
	case e.yielded:
		update.Signal = source.Progress
		update.Background = true
	case e.endsCall():
		setOutcome(&update, source.Notify, e.outcome)
		update.EndedAt = e.ended
		// After a word that is unknown, the work may go on and a notice may give its outcome.
		if e.outcome.isUnknown() {
			update.Signal = source.End
			update.Tentative = true
		}
	}
	if e.callerResumed {
		updates = append(updates, source.Update{Task: update.Parent, Signal: source.SetStatus, Status: tasklog.StatusRunning})
	}
	return append(updates, update)
}

// startUpdate returns the start of the task that base names, with what the call's input says about it.
func startUpdate(base source.Update, e *event) source.Update {
	start := base
	start.Signal = source.Start
	start.StartedAt = e.began
	switch start.Kind {
	case tasklog.KindShell:
		start.Command = e.input.Text("command")
		// Version 1 has no shells in the background, whatever the model asks for.
		isVersion1 := e.repeatsCall
		start.Background = e.input.True("background") && !isVersion1
	case tasklog.KindAgent:
		start.Background = e.input.True("background")
		start.Prompt = e.prompt
		start.Resumes = cmp.Or(e.input.Text("sessionID"), e.input.Text("task_id")) == start.Task
		// If the call resumes a subagent, its earlier lives may have been in the foreground.
		start.Moved = e.input.Has("sessionID") || e.input.Has("task_id")
		if name := cmp.Or(e.input.Text("agent"), e.input.Text("subagent_type")); name != "" {
			start.Details = map[string]string{"agent": name}
		}
	}
	start.Title = titleOf(cmp.Or(e.input.Text("description"), start.Command, start.NativeType))
	return start
}

func setOutcome(update *source.Update, signal source.Signal, result outcome) {
	update.Signal = signal
	update.Status = result.status
	update.NativeStatus = result.nativeStatus
	update.ExitCode = result.exitCode
	update.Summary = result.summary
	update.Error = result.error
}

// titleOf returns the start of the first line of a text, which may be a whole script.
func titleOf(text string) string {
	const maxBytes = 200
	line, _, hasMoreLines := strings.Cut(strings.TrimSpace(text), "\n")
	if hasMoreLines || len(line) > maxBytes {
		return strings.ToValidUTF8(line[:min(len(line), maxBytes)], "") + " …"
	}
	return line
}
