package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file reads the teammates of an agent team. They get no notifications. Instead they send messages,
// some of which are JSON. Each stretch of work is a life, as with a subagent that is resumed.

const (
	teammateType         = "in_process_teammate"
	teammateMessageStart = "<teammate-message "
	// peerPreamble comes before the messages from other agents.
	peerPreamble = "Another Claude session sent a message"
)

// The types of the messages that tell of a teammate's state. The last two are made by the selector, from
// the teammate's own transcript.
const (
	teammateIdle       = "idle_notification"
	teammateShutDown   = "shutdown_approved"
	teammateTerminated = "teammate_terminated"
	teammateWoken      = "woken"
	teammateTurnEnded  = "turn_ended"
)

// teammateChatter lists the types of the messages that change no teammate's state.
var teammateChatter = []string{
	"shutdown_request", "shutdown_rejected", "shutdown_response", "plan_approval_request", "plan_approval_response",
	"permission_request", "permission_response", "task_assignment", "task_completed",
}

var (
	// teammateMessagePattern captures the sender and the body of a message that is a JSON object.
	teammateMessagePattern = lazyRegexp(`(?m)^<teammate-message teammate_id="([^"]+)"[^\n]*>\n(\{.*\})$`)
	// terminatedPattern captures the name in the text of a teammate_terminated message.
	terminatedPattern = lazyRegexp(`^(\S+) (?:has shut down|was )`)
)

// isTeammateMessage reports whether a prompt consists of messages between teammates.
func isTeammateMessage(text string) bool {
	if strings.HasPrefix(text, peerPreamble) {
		_, text, _ = strings.Cut(text, "\n")
	}
	return strings.HasPrefix(text, teammateMessageStart)
}

// addTeammate notes the names by which later rows refer to a teammate.
func (s *transcriptSelector) addTeammate(task string, receipt toolResult) {
	description := receipt.input.Text("description")
	for _, name := range []string{description, receipt.fields.Text("teammate_id"), receipt.fields.Text("name"), task} {
		if name != "" {
			s.Teammates = withEntry(s.Teammates, name, task)
		}
	}
}

// stoppedTeammate returns the teammate that a call of TaskStop has stopped, or "". The result has an id that no
// other row on disk uses, so the teammate is known by the name in the call, or else by its title.
func (s *transcriptSelector) stoppedTeammate(stop toolResult) string {
	asked := stop.input.Text("task_id")
	return cmp.Or(s.Teammates[asked], s.Teammates[stop.fields.Text("command")])
}

// keepTeammateMessages handles a prompt for which isTeammateMessage is true.
func (s *transcriptSelector) keepTeammateMessages(row wire.Object, text string) []source.Kept {
	if row.Text("agentId") != "" {
		return s.keepMessageToTeammate(row, text)
	}
	var keep []source.Kept
	for _, match := range teammateMessagePattern().FindAllStringSubmatch(text, -1) {
		message, _ := wire.Parse([]byte(match[2])) // Text that only looks like JSON has no type.
		kind := message.Text("type")
		if kind == "" || slices.Contains(teammateChatter, kind) {
			continue
		}
		name := match[1]
		if gone := terminatedPattern().FindStringSubmatch(message.Text("message")); gone != nil && name == "system" {
			name = gone[1]
		}
		task := s.Teammates[name]
		cut := slices.Concat(outline(message).Without("failureReason"), message.Pick("result", "failureReason"))
		frame := s.cutRow(row).With("teammate", cut.JSON())
		if task == "" {
			frame = markUnknown(frame.With("teammate_id", wire.Quote(name)))
		}
		keep = append(keep, source.Kept{Task: task, Cut: frame})
	}
	return keep
}

// keepMessageToTeammate handles a message in a teammate's own transcript. It wakes the teammate if that is idle,
// but answering a request to shut down is not work.
func (s *transcriptSelector) keepMessageToTeammate(row wire.Object, text string) []source.Kept {
	s.IsTeammate = true
	request := teammateMessagePattern().FindStringSubmatch(text)
	isShutdown := request != nil && wire.Peek([]byte(request[2]), "type") == "shutdown_request"
	if !s.Idle || isShutdown {
		return nil
	}
	s.Idle = false
	return []source.Kept{s.keepOwnState(row, wire.Object{}.With("type", wire.Quote(teammateWoken)))}
}

// keepTeammateTurnEnd keeps the last message of a teammate's turn. The teammate's own word of it reaches the
// lead's transcript only when the lead is idle too, which may be much later or never.
func (s *transcriptSelector) keepTeammateTurnEnd(row wire.Object) source.Kept {
	message := wire.Object{}.With("type", wire.Quote(teammateTurnEnded))
	if failure := apiErrorOf(row); failure != "" {
		message = message.With("idleReason", `"failed"`).With("failureReason", wire.Quote(failure))
	}
	return s.keepOwnState(row, message)
}

// keepOwnState keeps a row of a teammate's own transcript, as a message on its state.
func (s *transcriptSelector) keepOwnState(row, message wire.Object) source.Kept {
	agent := row.Text("agentId")
	s.assignSession(agent, row, "")
	return source.Kept{Task: agent, Cut: s.cutRow(row).With("teammate", message.JSON())}
}

var statusByIdleReason = map[string]tasklog.Status{
	"":            tasklog.StatusCompleted,
	"available":   tasklog.StatusCompleted,
	"interrupted": tasklog.StatusStopped,
	"failed":      tasklog.StatusFailed,
}

// readTeammateMessage adds to facts what a stored message says of a teammate. Only a launch creates one.
func readTeammateMessage(facts *source.Facts, task string, message wire.Object) {
	update := source.Update{Task: task, Signal: source.End, Background: true, IfKnown: true}
	switch kind := message.Text("type"); kind {
	case teammateWoken:
		update.Signal = source.Start
	case teammateIdle, teammateTurnEnded:
		reason := message.Text("idleReason")
		update.Status = cmp.Or(statusByIdleReason[reason], tasklog.StatusEnded)
		update.NativeStatus = "idle"
		update.Summary = message.Text("result")
		update.Error = message.Text("failureReason")
		facts.NotUnderstood = update.Status == tasklog.StatusEnded
		if kind == teammateIdle {
			update.Signal = source.Notify
			update.EndedAt = message.Time("timestamp")
		}
	case teammateShutDown, teammateTerminated:
		// This changes nothing for a teammate that was idle, because the first outcome stands.
		update.Status = tasklog.StatusStopped
		update.NativeStatus = kind
	default:
		facts.NotUnderstood = true
		return
	}
	setType(&update, teammateType)
	facts.At = cmp.Or(message.Time("timestamp"), facts.At)
	facts.Updates = []source.Update{update}
}
