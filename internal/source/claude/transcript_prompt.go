package claude

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file selects from the texts that the model is given: the user's prompts, notifications, and notes
// from lich.

// keepPrompt handles a row of the type "user" that is not a tool's result. Besides the notifications and
// notes in it, the row itself is kept if it resumes a subagent or begins a turn of the user's.
func (s *TranscriptSelector) keepPrompt(row wire.Object) []source.Kept {
	text := promptText(row)
	keep, isLichNote := s.keepText(row, text)

	if strings.HasPrefix(text, notificationStart) {
		// A notification to a subagent that had finished makes it resume.
		agent := row.Text("agentId")
		if agent != "" && s.Idle && !s.InWorkflow {
			keep = append(keep, s.keepResume(row, agent))
		}
		return keep
	}
	if isLichNote || len(keep) > 0 {
		return keep
	}
	// The user's turns matter only once there are tasks.
	if s.LatestSession != "" && isFromUser(row, text) {
		return []source.Kept{{Cut: s.cutRow(row)}}
	}
	return nil
}

// promptText returns the text of a prompt, without any words that Claude Code put before a notification.
// A notification that the user merely quotes keeps what comes before it, and so is not taken for one.
func promptText(row wire.Object) string {
	text := plainText(row.Object("message"), "content")
	origin := row.Object("origin").Text("kind")
	isFromClaudeCode := origin == "task-notification" || (origin == "" && row.True("isMeta"))
	if start := strings.Index(text, notificationStart); start > 0 && isFromClaudeCode {
		return text[start:]
	}
	return text
}

// isFromUser reports whether a prompt is one that the user wrote to the session's own agent.
func isFromUser(row wire.Object, text string) bool {
	origin := row.Object("origin").Text("kind")
	isToSubagent := row.Text("agentId") != "" || row.True("isSidechain")
	isGenerated := (origin != "" && origin != "human") || row.True("isMeta") || row.True("isCompactSummary")
	isStatusText := strings.HasPrefix(text, "[Request interrupted") || strings.HasPrefix(text, "<local-command")
	return !isToSubagent && !isGenerated && !isStatusText
}

// keepResume keeps a row as the start of a subagent's next life.
func (s *TranscriptSelector) keepResume(row wire.Object, agent string) source.Kept {
	s.Idle = false
	s.SessionByTask = withEntry(s.SessionByTask, agent, cmp.Or(s.LatestSession, s.sessionOf(row)))
	return source.Kept{Task: agent, Cut: s.cutRow(row).With("origin", row.Object("origin").JSON())}
}

// keepText handles a text that is queued for the model or given to it, and keeps the notifications or the
// note from lich that it consists of. A note may give nothing to keep, so the second result reports one.
func (s *TranscriptSelector) keepText(row wire.Object, text string) (keep []source.Kept, isLichNote bool) {
	text = strings.TrimSpace(text)
	// lich sends some notes in the form of a notification, but those name no task.
	isNotification := strings.HasPrefix(text, notificationStart) && strings.Contains(notification(text).header(), "<task-id>")
	if !isNotification {
		return s.keepLichNote(row, text)
	}
	for _, n := range splitNotifications(text) {
		keep = s.appendNotification(keep, row, n)
	}
	return keep, false
}

// appendNotification appends to keep a copy of a notification for each task that it names. It skips one
// that ends nothing, and one that it has seen before.
func (s *TranscriptSelector) appendNotification(keep []source.Kept, row wire.Object, n notification) []source.Kept {
	status := n.status()
	if status == "" {
		return keep
	}
	isNew := s.markNotified(hashStrings(string(n)))
	if !isNew {
		return keep
	}
	n = n.withStatus(status)
	for _, match := range taskIDPattern().FindAllStringSubmatch(n.header(), -1) {
		task := match[1]
		if isGuessSummary(n.summary()) {
			s.markNotified(guessHash(task))
		}
		// If Claude Code notifies of a subagent, that subagent's receipt was its own.
		isForTask := func(receipt toolResult) bool { return receipt.fields.Text("agentId") == task }
		keep = append(keep, s.keepUndecided(isForTask)...)

		s.assignSession(task, row, wire.Element(n.header(), "output-file"))
		keep = append(keep, source.Kept{Task: task, Cut: s.cutRow(row).With("content", wire.Quote(string(n)))})
	}
	return keep
}

// markNotified adds a hash to Notified, and reports whether it is new.
func (s *TranscriptSelector) markNotified(hash uint64) bool {
	if slices.Contains(s.Notified, hash) {
		return false
	}
	s.Notified = appendRecent(s.Notified, hash)
	return true
}

// guessHash is the entry in Notified which records that a task's end was guessed.
func guessHash(task string) uint64 { return hashStrings("guess", task) }

// hashStrings hashes a list of strings. Its results are stored in a selector's state.
func hashStrings(parts ...string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(strings.Join(parts, "\x00")))
	return hash.Sum64()
}
