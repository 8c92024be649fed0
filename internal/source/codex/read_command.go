package codex

import (
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// noExitCode is what Codex gives as the exit code of a command that it killed.
const noExitCode = -1

// command returns an update about the frame's task.
func (r *reading) command(signal source.Signal) source.Update {
	return source.Update{
		Task:       r.task,
		Signal:     signal,
		Kind:       tasklog.KindShell,
		NativeType: "exec_command",
		Background: true,
		Parent:     r.memo[memoOwner],
	}
}

func (r *reading) readCommandState() {
	switch r.frame.Text("state") {
	case stateRunning:
		update := r.command(source.Start)
		update.Command = r.frame.Text("cmd")
		// A command that was read from a script is only a title, so that the one in the item still takes effect.
		update.Title = r.frame.Text("script_cmd")
		update.StartedAt = r.frame.Time("called_at")
		r.add(update)
	case stateExited:
		r.add(r.commandEnd())
	case stateGone:
		update := r.command(source.End)
		update.Status = tasklog.StatusEnded
		update.Vanished = true
		r.add(update)
	default:
		r.facts.NotUnderstood = true
	}
}

// readCommandEnd reads an item, which may be the first that is known of its command, and so also starts it.
func (r *reading) readCommandEnd() {
	start := r.command(source.Start)
	start.Command = commandLine(r.frame.Texts("command"))
	start.StartedAt = r.frame.Time("started_at_ms")
	r.add(start)
	r.add(r.commandEnd())
}

func (r *reading) commandEnd() source.Update {
	update := r.command(source.Notify)
	update.EndedAt = r.frame.Time("completed_at_ms")
	update.NativeStatus = r.frame.Text("status")
	code := r.frame.Int("exit_code")
	switch {
	case code == nil:
		update.Status = tasklog.StatusEnded
		r.facts.NotUnderstood = true
	case *code == noExitCode:
		update.Status = tasklog.StatusStopped
	case *code == 0:
		update.Status = tasklog.StatusCompleted
		update.ExitCode = new(0)
	default:
		update.Status = tasklog.StatusFailed
		update.ExitCode = new(int(*code))
	}
	return update
}

// commandLine returns the script that a shell was given, or else the arguments as one line.
func commandLine(argv []string) string {
	if len(argv) >= 3 && slices.Contains([]string{"-c", "-lc", "-Command"}, argv[len(argv)-2]) && isShell(argv[0]) {
		return argv[len(argv)-1]
	}
	return strings.Join(argv, " ")
}

func isShell(program string) bool {
	name := strings.TrimSuffix(program, ".exe")
	return strings.HasSuffix(name, "sh") || strings.HasSuffix(name, "powershell")
}
