package claude

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file selects from the texts that the model is given: the user's prompts, and whatever Claude Code,
// other agents and lich deliver in the same way.

// clearCommand begins the first prompt of the transcript that /clear starts.
const clearCommand = "<command-name>/clear<"

// keepPrompt handles a row of the type "user" that is not a tool's result. Besides what is delivered in it,
// the row itself is kept if it resumes a subagent or begins a turn of the user's.
func (s *transcriptSelector) keepPrompt(row wire.Object) []source.Kept {
	text := plainText(row.Object("message"), "content")
	if strings.HasPrefix(text, clearCommand) {
		s.Cleared = true
	}
	keep, isDelivery := s.keepDelivery(row, row, text)

	// A notification to a subagent that had finished makes it resume.
	agent := row.Text("agentId")
	wakesSubagent := agent != "" && s.Idle && !s.InWorkflow && isDelivery && strings.Contains(text, notificationStart)
	if wakesSubagent {
		keep = append(keep, s.keepResume(row, agent))
	}
	// The user's turns matter only once there are tasks.
	if !isDelivery && s.LatestSession != "" && isFromUser(row, text) {
		keep = append(keep, source.Kept{Cut: s.cutRow(row)})
	}
	return keep
}

// keepDelivery handles a text that is queued for the model or given to it. The envelope is the part of the row
// that says where the text came from. The second result is false if the text may be a person's own words.
func (s *transcriptSelector) keepDelivery(row, envelope wire.Object, text string) (keep []source.Kept, isDelivery bool) {
	from := authorOf(envelope)
	origin := envelope.Object("origin")
	if task, report := handedBack(origin, text); task != "" {
		s.assignLaunchSession(task, row, "")
		return []source.Kept{{Task: task, Cut: s.cutRow(row).With("report", wire.Quote(report))}}, true
	}
	text = strings.TrimSpace(text)
	if from != person && row.Text("type") != "queue-operation" && isTeammateMessage(text) {
		return s.keepTeammateMessages(row, text), true
	}

	// Claude Code may put words of its own before a notification.
	isMarked := origin.Text("kind") == "task-notification" || envelope.Text("commandMode") == "task-notification"
	mayHavePreamble := isMarked || (origin == nil && envelope.True("isMeta"))
	if start := strings.Index(text, notificationStart); start > 0 && mayHavePreamble {
		text = text[start:]
	}
	// lich sends some notes in the form of a notification, but those name no task.
	if strings.HasPrefix(text, notificationStart) && len(notification(text).tasks()) > 0 {
		return s.keepNotifications(row, text, from), from != person
	}
	if keep, isLichNote := s.keepLichNote(row, text); isLichNote {
		return keep, true
	}

	namesTask := origin.Text("kind") != "peer" && namedTask(origin) != ""
	if namesTask || (isMarked && !strings.Contains(text, "[lich]")) {
		cut := s.cutRow(row).With("origin", outline(origin).JSON())
		if isMarked {
			cut = cut.With("content", wire.Quote(text))
		}
		return []source.Kept{{Task: namedTask(origin), Cut: markUnknown(cut)}}, true
	}
	return nil, false
}

// isFromUser reports whether a prompt is one that the user wrote to the session's own agent.
func isFromUser(row wire.Object, text string) bool {
	isToSubagent := row.Text("agentId") != "" || row.True("isSidechain")
	isGenerated := authorOf(row) == claudeCode || row.True("isCompactSummary")
	isStatusText := strings.HasPrefix(text, "[Request interrupted") || strings.HasPrefix(text, "<local-command")
	return !isToSubagent && !isGenerated && !isStatusText
}

// keepResume keeps a row as the start of a subagent's next life.
func (s *transcriptSelector) keepResume(row wire.Object, agent string) source.Kept {
	s.Idle = false
	s.SessionByTask = withEntry(s.SessionByTask, agent, cmp.Or(s.LatestSession, s.sessionOf(row)))
	return source.Kept{Task: agent, Cut: s.cutRow(row).With("origin", outline(row.Object("origin")).JSON())}
}
