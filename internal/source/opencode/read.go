package opencode

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// read says what a stored frame means, given the task that it was filed under and the selector's notes.
func read(task string, e *event, notes wire.Object) source.Facts {
	facts := source.Facts{At: cmp.Or(e.at, notes.Time("at"))}
	if status := tasklog.Status(notes.Text("status")); status.Finished() && status != e.outcome.status {
		e.outcome = outcome{status: status, word: notes.Text("state")}
		if e.kind == irrelevant { // without its text, a notice of version 1 is like any other part
			e.kind, e.delivered = noticeQueued, true
		}
	}
	switch {
	case e.kind == sessionBegan:
		facts.SessionID, facts.Folder, facts.AgentVersion = e.session, e.folder, e.version
	case e.kind == prompted:
		facts.Turn = source.UserTurnBegan
	case e.kind == stepBegan && task == "":
		facts.Model = e.model
	default:
		if task != "" {
			tool := notes.Text("type")
			about := source.Update{Task: task, Life: notes.Text("lifeID"), Kind: kindOf(tool), NativeType: tool}
			facts.Updates = updates(about, notes.Text("agentID"), e)
		}
		facts.Unreadable = facts.Updates == nil
	}
	return facts
}

// updates returns what an event says of the task that u names, and of the subagent that it works for.
func updates(u source.Update, agent string, e *event) []source.Update {
	switch e.kind {
	case stepBegan, sessionBusy, callNamed:
		u.Signal, u.Model, u.LastTool, u.Activity = source.Progress, e.model, e.tool, e.tool
	case tokensUsed:
		u.Usage.Tokens = e.tokens
	case sessionInterrupted:
		u.Signal, u.Vanished = source.End, true
	case sessionAborted:
		u = ended(u, source.Notify, e.outcome)
	case callBegan, callProgressed, callReturned, callFailed:
		u.Parent = agent
		return callUpdates(u, e)
	case shellBegan:
		u.OutputFile = e.file
	case shellExited:
		// Without an exit code, the result or the notice may know better.
		u = ended(u, source.End, e.outcome)
		u.Tentative = u.Status == tasklog.StatusEnded
	case permissionAsked, permissionAnswered:
		u.Signal, u.Status = source.SetStatus, tasklog.StatusRunning
		if e.kind == permissionAsked {
			u.Status = tasklog.StatusWaiting
		}
		if agent != "" {
			return []source.Update{u, {Task: agent, Signal: u.Signal, Status: u.Status}}
		}
	case noticeQueued:
		u = ended(byAlias(u), source.Notify, e.outcome)
		u.Background, u.NoticeDelivered, u.OutputFile = true, &e.delivered, e.file
		u.Title = firstLine(e.input.Text("description"))
	case noticeDelivered:
		u = byAlias(u)
		u.NoticeDelivered = new(true)
	case taskChecked:
		return checkUpdates(u, e.check)
	default:
		return nil
	}
	return []source.Update{u}
}

// byAlias lets the fold find a task whose launch this recording missed. It was filed under its job.
func byAlias(u source.Update) source.Update {
	if u.Life == "" {
		u.Alias = u.Task
	}
	return u
}

func callUpdates(u source.Update, e *event) (updates []source.Update) {
	u.Call = e.call
	if e.job != "" {
		u.Aliases = []string{e.job}
	}
	if e.kind == callBegan || e.whole {
		start := launched(u, e)
		updates = append(updates, start)
		if u.Parent != "" && e.kind == callBegan && !e.found {
			updates = append(updates, source.Update{Task: u.Parent, Signal: source.Progress, LastTool: u.NativeType, Activity: start.Title})
		}
	}
	switch {
	case e.background:
		u.Signal, u.Background = source.Progress, true
	case e.kind == callReturned || e.kind == callFailed:
		u = ended(u, source.Notify, e.outcome)
		u.EndedAt = e.ended
	}
	return append(updates, u)
}

// launched says what a call's input tells of its task.
func launched(u source.Update, e *event) source.Update {
	u.Signal, u.StartedAt = source.Start, e.began
	switch u.Kind {
	case tasklog.KindShell:
		// Version 1 has no shells in the background, whatever the model asks for.
		u.Command, u.Background = e.input.Text("command"), e.input.True("background") && !e.whole
	case tasklog.KindAgent:
		// A subagent's earlier lives may have been in the foreground.
		u.Background, u.Moved = e.input.True("background"), e.input.Has("sessionID") || e.input.Has("task_id")
		if name := cmp.Or(e.input.Text("agent"), e.input.Text("subagent_type")); name != "" {
			u.Details = map[string]string{"agent": name}
		}
	}
	u.Title = firstLine(cmp.Or(e.input.Text("description"), u.Command, u.NativeType))
	return u
}

func ended(u source.Update, signal source.Signal, o outcome) source.Update {
	u.Signal, u.Status, u.NativeStatus = signal, o.status, o.word
	u.ExitCode, u.Summary, u.Error = o.exit, o.summary, o.error
	return u
}

// firstLine makes a title of what may be a whole script.
func firstLine(text string) string {
	const most = 200
	line, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if more || len(line) > most {
		return strings.ToValidUTF8(line[:min(len(line), most)], "") + " …"
	}
	return line
}
