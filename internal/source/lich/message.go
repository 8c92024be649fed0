package lich

import (
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The kinds of [Message]. Their values are stored.
const (
	// KindOpened says that the worker has the task, and that the asking agent goes on.
	KindOpened = "opened"
	// KindInline says that the launching call itself ended with the outcome.
	KindInline = "inline"
	// KindAnnounced says that there is an outcome, but not what it is.
	KindAnnounced = "announced"
	// KindReported says that Status is the worker's state or outcome.
	KindReported = "reported"
)

// Message is what one text says about one worker.
type Message struct {
	Kind string
	// Status is lich's own word.
	Status string
	// Name is the worker's id in lich's roster. Label is its title, which is unique only among live workers.
	Name, Label string
	// Ticket identifies the request that the worker is answering.
	Ticket string
	// Branch and Checkout say where the worker works.
	Branch, Checkout string
	Report, Error    string
	// Request is what a waiting worker asks permission for.
	Request string
	// StoppedBy says who stopped a stopped worker.
	StoppedBy string
}

// field is a field of a Message with the name under which it is stored or shown.
type field struct {
	name  string
	value *string
}

// storedFields returns the message's fields with their names in a stored frame.
func (m *Message) storedFields() []field {
	return []field{
		{name: "kind", value: &m.Kind},
		{name: "status", value: &m.Status},
		{name: "agentId", value: &m.Name},
		{name: "label", value: &m.Label},
		{name: "ticketId", value: &m.Ticket},
		{name: "branch", value: &m.Branch},
		{name: "checkout", value: &m.Checkout},
		{name: "result", value: &m.Report},
		{name: "error", value: &m.Error},
		{name: "request", value: &m.Request},
		{name: "by", value: &m.StoppedBy},
	}
}

// JSON returns the message as it is stored, without its empty fields.
func (m Message) JSON() string {
	var object wire.Object
	for _, field := range m.storedFields() {
		if *field.value != "" {
			object = append(object, wire.Member{Name: field.name, JSON: wire.Quote(*field.value)})
		}
	}
	return object.JSON()
}

// finalStatuses translates the words after which a ticket takes no answer.
var finalStatuses = map[string]tasklog.Status{
	"answered":    tasklog.StatusCompleted,
	"unread":      tasklog.StatusFailed,
	"undelivered": tasklog.StatusFailed,
	"failed":      tasklog.StatusFailed,
	"stopped":     tasklog.StatusStopped,
}

// Final reports whether the message gives an outcome that no later one changes.
func (m Message) Final() bool { return finalStatuses[m.Status] != "" }

// otherStatuses lists the known words after which a ticket may still take an answer, or has lapsed.
var otherStatuses = []string{"pending", "waiting", "unanswered", "expired", "interrupted"}

// IsUnderstood reports whether this release knows the status word of a stored message, or the message needs none.
// If it does not, the asking agent's dialect sets [source.Facts.NotUnderstood].
func IsUnderstood(stored wire.Object) bool {
	if kind := stored.Text("kind"); kind == KindOpened || kind == KindAnnounced {
		return true
	}
	status := stored.Text("status")
	return finalStatuses[status] != "" || slices.Contains(otherStatuses, status)
}

// Read translates a stored message into updates. The id of a worker's task is that of the tool call
// that launched it.
func Read(call string, stored wire.Object) []source.Update {
	var message Message
	for _, field := range message.storedFields() {
		*field.value = stored.Text(field.name)
	}
	base := source.Update{
		Task:    call,
		Source:  tasklog.SourceLich,
		Kind:    tasklog.KindAgent,
		Aliases: []string{message.Name, message.Label, message.Ticket},
		Details: message.details(),
	}
	start := base
	start.Signal = source.Start
	start.Call = call

	switch message.Kind {
	case KindOpened:
		start.Background = true
		return []source.Update{start}
	case KindInline:
		return []source.Update{start, message.withStatus(base)}
	default:
		return []source.Update{message.withStatus(base)}
	}
}

// details returns the fields that a task's view shows among its details.
func (m *Message) details() map[string]string {
	details := map[string]string{}
	for _, field := range []field{
		{name: "label", value: &m.Label},
		{name: "ticket", value: &m.Ticket},
		{name: "branch", value: &m.Branch},
		{name: "checkout", value: &m.Checkout},
		{name: "stopped_by", value: &m.StoppedBy},
	} {
		if *field.value != "" {
			details[field.name] = *field.value
		}
	}
	return details
}

// withStatus returns update with the signal and the status that the message stands for.
// An end that is not final is tentative, because the worker may still answer.
func (m Message) withStatus(update source.Update) source.Update {
	update.NativeStatus = m.Status
	switch {
	case m.Kind == KindAnnounced:
		update.Signal = source.End
		update.Status = tasklog.StatusEnded
		update.Tentative = true
	case m.Status == "pending":
		update.Signal = source.Progress
	case m.Status == "waiting":
		update.Signal = source.SetStatus
		update.Status = tasklog.StatusWaiting
		update.Activity = m.Request
	default:
		update.Signal = source.Notify
		update.Status = cmp.Or(finalStatuses[m.Status], tasklog.StatusEnded)
		update.Tentative = !m.Final()
		update.Summary = m.Report
		update.Error = m.Error
	}
	return update
}
