package claude

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file selects a transcript's notifications. Each is written when it is queued, and again when the model
// is given it. Only the second row says who wrote the text, but it may come much later, or never.

// author says who wrote a text that is for the model.
type author int

const (
	// unknownAuthor is that of a queued text, and of any text in the oldest versions.
	unknownAuthor author = iota
	claudeCode
	person
)

// authorOf returns the author of a row of the type "user", or of the attachment of a queued command.
func authorOf(row wire.Object) author {
	origin := row.Object("origin").Text("kind")
	mode := cmp.Or(row.Text("commandMode"), row.Text("promptSource"))
	switch {
	case origin == "human":
		return person
	case origin != "" || row.True("isMeta") || mode == "task-notification" || mode == "system":
		return claudeCode
	case mode != "":
		return person
	default:
		return unknownAuthor
	}
}

// keepNotifications keeps the notifications in a text that starts with one, unless a person wrote it.
func (s *transcriptSelector) keepNotifications(row wire.Object, text string, from author) []source.Kept {
	if from == unknownAuthor && !strings.HasSuffix(text, notificationEnd) {
		return nil // Only a person adds words of their own.
	}
	isQueued := row.Text("type") == "queue-operation"
	var keep []source.Kept
	for _, n := range splitNotifications(text) {
		if len(n.tasks()) == 0 || n.isMonitorOutput() {
			continue
		}
		if isQueued && !s.isCredible(row, n) {
			continue
		}
		hash := hashStrings(string(n))
		index := slices.Index(s.Undelivered, hash)
		wasQueued := index >= 0 && !isQueued
		if wasQueued {
			s.Undelivered = slices.Delete(s.Undelivered, index, index+1)
		}
		switch {
		case from == person && wasQueued:
			s.Seen = slices.DeleteFunc(s.Seen, func(seen uint64) bool { return seen == hash })
			keep = append(keep, s.keepNotification(row.With("pasted", "true"), n)...)
		case from != person && !slices.Contains(s.Seen, hash):
			s.Seen = appendRecent(s.Seen, hash)
			if isQueued {
				s.Undelivered = appendRecent(s.Undelivered, hash)
			}
			keep = append(keep, s.keepNotification(row, n)...)
		}
	}
	return keep
}

// isCredible reports whether a queued notification may count before its author is known. If a person turns
// out to have pasted it, the end that it gave a task can be taken back, but a task or a life that it made cannot.
func (s *transcriptSelector) isCredible(row wire.Object, n notification) bool {
	task := n.tasks()[0]
	isKnown := s.SessionByTask[task] != ""
	if isKnown && !slices.Contains(s.Seen, endedHash(task)) {
		return true
	}
	if n.isGuess() || n.hasEvent() {
		return true
	}
	outputFile := wire.Element(n.header(), "output-file")
	session := sessionInPath(outputFile)
	isFromElsewhere := !isKnown && !s.Cleared && session != "" && session != s.sessionOf(row) && session != row.Text("sessionId")
	namesItsLaunch := outputFile != "" || wire.Element(n.header(), "tool-use-id") != ""
	return namesItsLaunch && !isFromElsewhere
}

// keepNotification keeps a copy of a notification for each task that it names.
func (s *transcriptSelector) keepNotification(row wire.Object, n notification) []source.Kept {
	cut := slices.Concat(s.cutRow(row), row.Pick("pasted")).With("content", wire.Quote(string(n.withStatus())))
	if n.isGuess() {
		cut = cut.With("guess", "true") // The outcome then does not depend on text that redaction may remove.
	}
	var keep []source.Kept
	for _, task := range n.tasks() {
		if isMarker(task) {
			continue
		}
		// If Claude Code notifies of a subagent, that subagent's receipt was its own.
		isForTask := func(receipt toolResult) bool { return receipt.fields.Text("agentId") == task }
		keep = append(keep, s.keepUndecided(isForTask)...)

		if n.isGuess() {
			s.noteGuess(task, row)
		}
		s.markSeen(endedHash(task))
		s.assignSession(task, row, wire.Element(n.header(), "output-file"))
		keep = append(keep, source.Kept{Task: task, Cut: cut})
	}
	return keep
}

// noteGuess notes that a row guesses at a task's end. A fork guesses at the tasks of the session that it came
// from, which may well be alive. So its guess stays in its own session, where it makes a copy of the task.
// Only after /clear does a transcript have tasks of its own that belong to another session.
func (s *transcriptSelector) noteGuess(task string, row wire.Object) {
	s.GuessedAt = withEntry(s.GuessedAt, task, row.Time("timestamp"))
	if !s.Cleared || s.SessionByTask[task] == "" {
		s.SessionByTask = withEntry(s.SessionByTask, task, s.sessionOf(row))
	}
}

// predatesGuess reports whether a frame is older than a guess at its task that the transcript already had.
// A fork writes its guesses first, and then its copy of the history, which must not revive those tasks.
func (s *transcriptSelector) predatesGuess(task string, at time.Time) bool {
	return !at.IsZero() && at.Before(s.GuessedAt[task])
}

// markSeen adds a hash to Seen, and reports whether it is new.
func (s *transcriptSelector) markSeen(hash uint64) bool {
	if slices.Contains(s.Seen, hash) {
		return false
	}
	s.Seen = appendRecent(s.Seen, hash)
	return true
}

// endedHash is the entry in Seen which records that a task has had a notification.
func endedHash(task string) uint64 { return hashStrings("ended", task) }

// hashStrings hashes a list of strings. Its results are stored in a selector's state.
func hashStrings(parts ...string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(strings.Join(parts, "\x00")))
	return hash.Sum64()
}
