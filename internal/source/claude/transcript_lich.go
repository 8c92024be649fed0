package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// workers is what a transcript has shown of the subagents that were handed to lich.
type workers struct {
	// Tasks holds the latest task to have had each name, label and ticket.
	Tasks map[string]string `json:"tasks,omitempty"`
	// Over holds the tasks whose outcome is final, and Unticketed those open ones with no known ticket.
	Over       map[string]bool `json:"over,omitempty"`
	Unticketed []string        `json:"unticketed,omitempty"`
	// Collecting holds, with its ticket, each call that asks lich for outcomes and has not returned.
	Collecting map[string]string `json:"collecting,omitempty"`
	// Queued holds the hashes of news that was queued, and will be written again when it is delivered.
	Queued []uint64 `json:"queued,omitempty"`
}

func (w *workers) noteCall(line []byte) {
	row, _ := wire.Parse(line) // a broken line has no blocks
	for block := range row.Object("message").Objects("content") {
		if ticket, collects := lich.Collects(block.Text("name"), block.Object("input")); collects {
			w.Collecting = with(w.Collecting, block.Text("id"), ticket)
		}
	}
}

func (w *workers) learn(task string, news lich.Message) {
	for _, name := range []string{news.Name, news.Label, news.Ticket} {
		if name != "" {
			w.Tasks = with(w.Tasks, name, task)
		}
	}
	if news.Final() {
		w.Over = with(w.Over, task, true)
	}
	if news.Final() || news.Ticket != "" {
		w.Unticketed = slices.DeleteFunc(w.Unticketed, func(other string) bool { return other == task })
	}
}

// taskOf returns the task that news is about, or "" if it was not launched in this transcript.
func (w *workers) taskOf(news lich.Message) string {
	task := cmp.Or(w.Tasks[news.Ticket], w.Tasks[news.Name], w.Tasks[news.Label])
	// A bare report has only a ticket, which a launch need not have told.
	if task == "" && news.Name+news.Label == "" && len(w.Unticketed) == 1 {
		return w.Unticketed[0]
	}
	return task
}

// keepContext takes the line that proves a held receipt to be lich's.
func (s *TranscriptSelector) keepContext(attachment wire.Object) []source.Kept {
	id := strings.TrimSuffix(attachment.Text("toolUseID"), "-context")
	at := slices.IndexFunc(s.unclaimed, func(held receipt) bool { return held.id == id })
	for _, text := range attachment.Texts("content") {
		if news, ok := lich.Context(text); ok && at >= 0 {
			held := s.unclaimed[at]
			news.Name = held.result.Text("agentId")
			s.unclaimed = slices.Delete(s.unclaimed, at, at+1)
			return s.keepWorker(held, news)
		}
	}
	return nil
}

// keepWorker keeps the launch of a worker, which goes by the id of the call.
func (s *TranscriptSelector) keepWorker(r receipt, news lich.Message) []source.Kept {
	if r.id == "" {
		return nil
	}
	s.settle(r.id, r.row, "")
	s.Lich.Unticketed = append(s.Lich.Unticketed, r.id)
	s.Lich.learn(r.id, news)
	return withCall([]source.Kept{{Task: r.id, Cut: s.cut(r.row).With("lich", news.JSON())}}, r.call)
}

// keepNote takes a message that may be from lich. It counts when it is queued or, failing that, delivered.
func (s *TranscriptSelector) keepNote(row wire.Object, text string) []source.Kept {
	if s.Lich.Tasks == nil {
		return nil
	}
	notes := lich.Note(text)
	if notes == nil {
		return nil
	}
	w := &s.Lich
	notes = slices.DeleteFunc(notes, func(news lich.Message) bool {
		sum := hash(news.Kind, news.Status, news.Label, news.Ticket)
		at := slices.Index(w.Queued, sum)
		if row.Text("type") == "queue-operation" {
			w.Queued = appendRecent(w.Queued, sum)
			return false
		} else if at >= 0 {
			w.Queued = slices.Delete(w.Queued, at, at+1)
		}
		return at >= 0
	})
	// Even with nothing to keep, a note is no prompt of the user's.
	return append([]source.Kept{}, s.keepNews(row, notes)...)
}

func (s *TranscriptSelector) keepNews(row wire.Object, all []lich.Message) (keep []source.Kept) {
	for _, news := range all {
		task := s.Lich.taskOf(news)
		if task == "" || s.Lich.Over[task] && !news.Final() {
			continue
		}
		s.Lich.learn(task, news)
		keep = append(keep, source.Kept{Task: task, Cut: s.cut(row).With("lich", news.JSON())})
	}
	return keep
}
