package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// lichWorkers is what a transcript has shown of the subagents that were handed to lich. The id of such a
// task is that of the call that launched it. The JSON form is stored with the selector's.
type lichWorkers struct {
	// TaskByAlias maps each name, label and ticket to the latest task that had it.
	TaskByAlias map[string]string `json:"tasks,omitempty"`
	// Final is the set of tasks whose outcome is final.
	Final map[string]bool `json:"over,omitempty"`
	// WithoutTicket lists the tasks that have neither a final outcome nor a known ticket.
	WithoutTicket []string `json:"unticketed,omitempty"`
	// OpenWaits maps each call that asks lich for outcomes, and has not returned, to the ticket that it
	// names, if any.
	OpenWaits map[string]string `json:"collecting,omitempty"`
	// Queued holds the hashes of the messages that were queued, and will be written again on delivery.
	Queued []uint64 `json:"queued,omitempty"`
}

// hasLaunched reports whether the transcript has launched a worker that a message could name.
func (w *lichWorkers) hasLaunched() bool { return w.TaskByAlias != nil }

// trackWaitCalls adds to OpenWaits the calls in a row that ask lich for outcomes.
func (w *lichWorkers) trackWaitCalls(line []byte) {
	row, _ := wire.Parse(line) // A broken line gives an empty row, which has no blocks.
	for block := range row.Object("message").Objects("content") {
		if ticket, isWait := lich.ParseWaitCall(block.Text("name"), block.Object("input")); isWait {
			w.OpenWaits = withEntry(w.OpenWaits, block.Text("id"), ticket)
		}
	}
}

// record takes from a message the aliases of its task, and whether the task's outcome is final.
func (w *lichWorkers) record(task string, message lich.Message) {
	for _, alias := range []string{message.Name, message.Label, message.Ticket} {
		if alias != "" {
			w.TaskByAlias = withEntry(w.TaskByAlias, alias, task)
		}
	}
	if message.Final() {
		w.Final = withEntry(w.Final, task, true)
	}
	if message.Final() || message.Ticket != "" {
		w.WithoutTicket = slices.DeleteFunc(w.WithoutTicket, func(other string) bool { return other == task })
	}
}

// taskOf returns the task that a message is about, or "" if it was not launched in this transcript.
func (w *lichWorkers) taskOf(message lich.Message) string {
	task := cmp.Or(w.TaskByAlias[message.Ticket], w.TaskByAlias[message.Name], w.TaskByAlias[message.Label])
	if task != "" {
		return task
	}
	// A bare report has only a ticket, which the launch need not have given. It can still be placed if
	// just one task lacks a ticket.
	isBareReport := message.Name == "" && message.Label == ""
	if isBareReport && len(w.WithoutTicket) == 1 {
		return w.WithoutTicket[0]
	}
	return ""
}

// enqueue remembers that messages were queued.
func (w *lichWorkers) enqueue(messages []lich.Message) {
	for _, message := range messages {
		w.Queued = appendRecent(w.Queued, hashMessage(message))
	}
}

// dequeue takes delivered messages off the queue, and returns those that were not on it.
func (w *lichWorkers) dequeue(messages []lich.Message) []lich.Message {
	neverQueued := messages[:0]
	for _, message := range messages {
		if i := slices.Index(w.Queued, hashMessage(message)); i >= 0 {
			w.Queued = slices.Delete(w.Queued, i, i+1)
		} else {
			neverQueued = append(neverQueued, message)
		}
	}
	return neverQueued
}

func hashMessage(message lich.Message) uint64 {
	return hashStrings(message.Kind, message.Status, message.Label, message.Ticket)
}

// keepHookContext handles the text that a hook added after a call. If it is lich's, then the undecided
// receipt of that call is the launch of a worker.
func (s *transcriptSelector) keepHookContext(attachment wire.Object) []source.Kept {
	callID := strings.TrimSuffix(attachment.Text("toolUseID"), "-context")
	i := slices.IndexFunc(s.undecided, func(receipt toolResult) bool { return receipt.callID == callID })
	if i < 0 {
		return nil
	}
	receipt := s.undecided[i]
	for _, text := range attachment.Texts("content") {
		if message, isLich := lich.ParseHookContext(text); isLich {
			message.Name = receipt.fields.Text("agentId")
			s.undecided = slices.Delete(s.undecided, i, i+1)
			return s.keepLichLaunch(receipt, message)
		}
	}
	return nil
}

// keepLichLaunch keeps the result of a call that lich took over, as the message that was found for it.
func (s *transcriptSelector) keepLichLaunch(result toolResult, message lich.Message) []source.Kept {
	task := result.callID
	if task == "" {
		return nil
	}
	s.assignSession(task, result.row, "")
	s.Lich.WithoutTicket = append(s.Lich.WithoutTicket, task) // If the message has a ticket, record undoes this.
	s.Lich.record(task, message)
	keep := []source.Kept{{Task: task, Cut: s.cutRow(result.row).With("lich", message.JSON())}}
	return withCall(keep, result)
}

// keepLichNote keeps the messages in a text, and reports whether the text is a note from lich. Each message
// is kept once: when it is queued or, if it never was, when it is delivered.
func (s *transcriptSelector) keepLichNote(row wire.Object, text string) (keep []source.Kept, isLichNote bool) {
	if !s.Lich.hasLaunched() {
		return nil, false
	}
	messages := lich.ParseNote(text)
	if messages == nil {
		return nil, false
	}
	if row.Text("type") == "queue-operation" {
		s.Lich.enqueue(messages)
	} else {
		messages = s.Lich.dequeue(messages)
	}
	return s.keepLichMessages(row, messages), true
}

// keepLichMessages keeps a copy of a row for each message that is about a known worker. Once a worker's
// outcome is final, only another final one is kept.
func (s *transcriptSelector) keepLichMessages(row wire.Object, messages []lich.Message) []source.Kept {
	var keep []source.Kept
	for _, message := range messages {
		task := s.Lich.taskOf(message)
		isOutdated := s.Lich.Final[task] && !message.Final()
		if task == "" || isOutdated {
			continue
		}
		s.Lich.record(task, message)
		keep = append(keep, source.Kept{Task: task, Cut: s.cutRow(row).With("lich", message.JSON())})
	}
	return keep
}
