package codex

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// No line says that a command starts, or that it is in the background. It has yielded if the inventory lists it,
// if the output of its call says that it is running, or if it outlasted a step, which is one response of the model
// with its tool calls. A command may end just before a line that calls it running is written.

// commands is the selector's knowledge of the thread's commands. Each is keyed by its process id.
type commands struct {
	// Running holds those that were kept as running, and whose end has not been.
	Running map[string]bool `json:"running,omitempty"`
	// JustEnded holds those whose end was kept in the current step.
	JustEnded map[string]bool `json:"just_ended,omitempty"`
	// StepEndedAt is when the latest step ended.
	StepEndedAt time.Time `json:"step_ended_at,omitzero"`
	// NotedHiddenCommands is true once a frame has said that the rollout does not show the commands of scripts.
	NotedHiddenCommands bool `json:"noted_blindness,omitzero"`

	// unclaimed holds the ends of this step and the last that nothing has yet shown to be of a yielded command.
	unclaimed map[string]unclaimedEnd
	// scriptCommands holds what the scripts of this step and the last have run.
	scriptCommands []scriptCommand
}

type unclaimedEnd struct {
	frame source.Kept
	// inLastStep is true once the step in which the command ended is over.
	inLastStep bool
}

type scriptCommand struct {
	// text is empty if only running the script would tell it.
	text       string
	timestamp  string
	inLastStep bool
}

func isCommandTool(tool string) bool { return tool == "exec_command" || tool == "write_stdin" }

// processOf returns a member that is a process id, which some lines have as a string and some as a number.
func processOf(object wire.Object, name string) string {
	if id := object.Count(name); id != nil {
		return strconv.FormatInt(*id, 10)
	}
	return object.Text(name)
}

// commandFrame returns a frame about the command with a process id.
func (s *selector) commandFrame(l line, process, frameType string, members wire.Object) source.Kept {
	return l.frame(process+"_"+s.Thread, frameType, withText(members, "process_id", process))
}

// endStep notes that a step is over, and forgets the step before it.
func (s *selector) endStep(l line) {
	s.StepEndedAt = l.Time("timestamp")
	s.JustEnded = nil
	maps.DeleteFunc(s.unclaimed, func(_ string, end unclaimedEnd) bool { return end.inLastStep })
	for process, end := range s.unclaimed {
		s.unclaimed[process] = unclaimedEnd{frame: end.frame, inLastStep: true}
	}
	s.scriptCommands = slices.DeleteFunc(s.scriptCommands, func(command scriptCommand) bool { return command.inLastStep })
	for i := range s.scriptCommands {
		s.scriptCommands[i].inLastStep = true
	}
}

func (s *selector) forgetSteps() {
	s.unclaimed = nil
	s.scriptCommands = nil
}

// keepCommand keeps the end of a command if it is known to have yielded.
func (s *selector) keepCommand(l line) []source.Kept {
	process := processOf(l.body, "process_id")
	if process == "" || s.JustEnded[process] {
		return nil
	}
	members := append(l.body.Pick("command", "status", "exit_code"), l.payload.Pick("started_at_ms", "completed_at_ms")...)
	frame := s.commandFrame(l, process, typeCommand, members)
	startedAt := l.payload.Time("started_at_ms")
	outlastedStep := !startedAt.IsZero() && s.StepEndedAt.After(startedAt)
	if s.Running[process] || outlastedStep {
		return s.keepEnd(process, frame)
	}
	put(&s.unclaimed, process, unclaimedEnd{frame: frame})
	return nil
}

func (s *selector) keepEnd(process string, frame source.Kept) []source.Kept {
	delete(s.Running, process)
	delete(s.unclaimed, process)
	put(&s.JustEnded, process, true)
	return []source.Kept{frame}
}

// keepRunning keeps a frame that shows a command running, unless that is known or is no longer true.
func (s *selector) keepRunning(process string, frame source.Kept) []source.Kept {
	if s.Running[process] || s.JustEnded[process] {
		return nil
	}
	if end, hasEnded := s.unclaimed[process]; hasEnded {
		return s.keepEnd(process, end.frame)
	}
	put(&s.Running, process, true)
	return []source.Kept{frame}
}

// keepGone keeps a frame that shows that a running command is no more, without saying how it ended.
func (s *selector) keepGone(l line, process, frameType string) []source.Kept {
	if !s.Running[process] {
		return nil
	}
	delete(s.Running, process)
	return []source.Kept{s.commandFrame(l, process, frameType, withText(nil, "state", stateGone))}
}

// These are the states of a command in stored frames.
const (
	stateRunning = "running"
	stateExited  = "exited"
	stateGone    = "gone"
)

// keepInventory keeps each change that a line makes to the thread's inventory of yielded commands.
func (s *selector) keepInventory(l line) []source.Kept {
	state := l.payload.Object("state")
	inventory := state.Object("command_sessions")
	entries := inventory.Object("sessions")
	var keep []source.Kept
	var started []string
	listed := map[string]bool{}
	for _, entry := range entries {
		process := entry.Name
		listed[process] = true
		status := wire.Peek([]byte(entry.JSON), "status")
		end, hasEnded := s.unclaimed[process]
		switch {
		case entry.JSON == "null":
			delete(s.JustEnded, process)
			keep = append(keep, s.keepGone(l, process, typeInventory)...)
		case status == "Running" && !s.Running[process]:
			started = append(started, process)
		case hasEnded:
			keep = append(keep, s.keepEnd(process, end.frame)...)
		}
	}
	for _, process := range started {
		members := withText(nil, "state", stateRunning)
		// The inventory has no text. A script's command is surely this one only if there is no other of either.
		isUnambiguous := len(started) == 1 && len(s.scriptCommands) == 1 && len(s.unclaimed) == 0
		if isUnambiguous {
			members = withText(members, "script_cmd", s.scriptCommands[0].text)
			members = withText(members, "called_at", s.scriptCommands[0].timestamp)
		}
		keep = append(keep, s.keepRunning(process, s.commandFrame(l, process, typeInventory, members))...)
	}

	omitted := inventory.Count("omitted")
	isComplete := l.payload.True("full") && inventory != nil && (omitted == nil || *omitted == 0)
	isCleared := state.Raw("command_sessions") == "null" || inventory.Raw("sessions") == "null"
	if isComplete || isCleared {
		for _, process := range slices.Sorted(maps.Keys(s.Running)) {
			if !listed[process] {
				keep = append(keep, s.keepGone(l, process, typeInventory)...)
			}
		}
	}
	return keep
}

var (
	runningHeader = regexp.MustCompile(`(?m)^Process running with session ID (\d{1,9})$`)
	exitedHeader  = regexp.MustCompile(`(?m)^Process exited with code (-?(?:0|[1-9]\d{0,9}))$`)
)

// keepCommandOutput keeps what the header of a call's output says. The command's own output follows the header,
// and may say anything.
func (s *selector) keepCommandOutput(l line, answered call) []source.Kept {
	head, _, _ := strings.Cut(textOf(l.body, "output"), "\nOutput:")
	// Early releases begin with the command, which may have several lines.
	if i := strings.LastIndex(head, "\nWall time: "); i >= 0 {
		head = head[i:]
	}
	polled := processOf(answered.arguments, "session_id")
	if match := runningHeader.FindStringSubmatch(head); match != nil {
		members := withText(l.body.Pick("call_id"), "state", stateRunning)
		if answered.tool == "exec_command" {
			members = withText(members, "called_at", answered.timestamp)
			members = append(members, answered.arguments.Pick("cmd")...)
		}
		return s.keepRunning(match[1], s.commandFrame(l, match[1], typeOutput, members))
	}
	if match := exitedHeader.FindStringSubmatch(head); match != nil && s.Running[polled] {
		members := withText(nil, "state", stateExited).With("exit_code", match[1])
		return s.keepEnd(polled, s.commandFrame(l, polled, typeOutput, members))
	}
	if strings.HasPrefix(head, "write_stdin failed: Unknown process id") {
		return s.keepGone(l, polled, typeOutput)
	}
	return nil
}

// literalCommand matches the start of a call's argument if its command is a string that needs no evaluation.
var literalCommand = regexp.MustCompile(`^\s*\{\s*["']?cmd["']?\s*:\s*(?:("(?:[^"\\]|\\.)*")|'([^'\\]*)'|` + "`([^`$\\\\]*)`" + `)\s*[,}]`)

// keepScript notes the commands that a script runs. A legacy rollout says nothing of what became of them, and
// one frame is kept to show that.
func (s *selector) keepScript(l line) []source.Kept {
	calls := strings.Split(l.body.Text("input"), "tools.exec_command(")[1:]
	if s.IsLegacy {
		if len(calls) == 0 || s.NotedHiddenCommands {
			return nil
		}
		s.NotedHiddenCommands = true
		return []source.Kept{l.frame("", typeUnknown, withText(nil, "name", typeScript))}
	}
	for _, argument := range calls {
		command := scriptCommand{timestamp: l.Text("timestamp")}
		if match := literalCommand.FindStringSubmatch(argument); match != nil {
			command.text = wire.Peek([]byte("["+match[1]+"]"), "0") + match[2] + match[3]
		}
		s.scriptCommands = append(s.scriptCommands, command)
	}
	return nil
}
