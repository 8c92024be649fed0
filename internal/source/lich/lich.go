// Package lich reads what an asking agent is told about a subagent that it handed to a lich session.
//
// lich has no wire of its own that an observer may use, so this is no whole dialect. The dialect of
// the asking agent passes it the texts in which lich speaks, and stores the [News] found in them.
package lich

import (
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The kinds of news.
const (
	Opened    = "opened"    // the worker has the task, and the asking agent goes on
	Inline    = "inline"    // the call ended with the outcome, and nothing goes on
	Announced = "announced" // there is an outcome, which has not been collected
	Reported  = "reported"  // Status says how things stand
)

// Message is what one text says of one worker.
type Message struct {
	Kind string
	// Status is lich's own word.
	Status string
	// Name is the worker's id in lich's roster. A label is unique only among live workers.
	Name, Label, Ticket string
	Branch, Checkout    string
	Report, Error       string
	// Request is what a waiting worker asks leave for, and By who stopped a stopped one.
	Request, By string
}

// members pairs the fields with their names in a stored frame.
func (n *Message) members() []member {
	return []member{
		{"kind", &n.Kind}, {"status", &n.Status}, {"agentId", &n.Name}, {"label", &n.Label}, {"ticketId", &n.Ticket},
		{"branch", &n.Branch}, {"checkout", &n.Checkout}, {"result", &n.Report}, {"error", &n.Error},
		{"request", &n.Request}, {"by", &n.By},
	}
}

type member struct {
	name  string
	value *string
}

// JSON returns the news as it is stored.
func (n Message) JSON() string {
	var object wire.Object
	for _, m := range n.members() {
		if *m.value != "" {
			object = append(object, wire.Member{Name: m.name, JSON: wire.Quote(*m.value)})
		}
	}
	return object.JSON()
}

// final holds the words after which a ticket takes no answer.
var final = map[string]tasklog.Status{
	"answered":    tasklog.StatusCompleted,
	"unread":      tasklog.StatusFailed,
	"undelivered": tasklog.StatusFailed,
	"failed":      tasklog.StatusFailed,
	"stopped":     tasklog.StatusStopped,
}

// Final reports whether nothing that lich says later changes the outcome.
func (n Message) Final() bool { return final[n.Status] != "" }

// Read says what stored news means for the task that a call launched.
func Read(call string, stored wire.Object) []source.Update {
	var n Message
	for _, m := range n.members() {
		*m.value = stored.Text(m.name)
	}
	task := source.Update{
		Task: call, Source: tasklog.SourceLich, Kind: tasklog.KindAgent,
		Aliases: []string{n.Name, n.Label, n.Ticket}, Details: map[string]string{},
	}
	for _, m := range []member{{"label", &n.Label}, {"ticket", &n.Ticket}, {"branch", &n.Branch}, {"checkout", &n.Checkout}, {"stopped_by", &n.By}} {
		if *m.value != "" {
			task.Details[m.name] = *m.value
		}
	}
	start := task
	start.Signal, start.Call, start.Background = source.Start, call, n.Kind == Opened
	switch n.Kind {
	case Opened:
		return []source.Update{start}
	case Inline:
		return []source.Update{start, n.outcome(task)}
	}
	return []source.Update{n.outcome(task)}
}

func (n Message) outcome(u source.Update) source.Update {
	u.NativeStatus = n.Status
	switch {
	case n.Kind == Announced:
		u.Signal, u.Status, u.Tentative = source.End, tasklog.StatusEnded, true
	case n.Status == "pending":
		u.Signal = source.Progress
	case n.Status == "waiting":
		u.Signal, u.Status, u.Activity = source.SetStatus, tasklog.StatusWaiting, n.Request
	default:
		u.Signal, u.Status, u.Tentative = source.Notify, cmp.Or(final[n.Status], tasklog.StatusEnded), !n.Final()
		u.Summary, u.Error = n.Report, n.Error
	}
	return u
}
