// Package exec is the dialect in which the supervisor of `tasklog exec` reports on its command.
// The supervisor writes a [Frame] for each change, and every one is stored whole.
package exec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Agent describes the supervisor of `tasklog exec`.
var Agent = &source.Agent{
	Source:   tasklog.SourceExec,
	Dialects: []*source.Dialect{Dialect},
	Redaction: source.Redaction{
		Words: []string{"type", "stopped_by", "signal", "timestamp"},
		Kept:  "type session_id task_id timestamp title command output_file timeout signal stopped_by output_loss",
	},
}

// Dialect reads a [Frame].
var Dialect = &source.Dialect{
	Name:        "exec",
	Source:      tasklog.SourceExec,
	Recognize:   recognize,
	NewSelector: func() source.Selector { return selector{} },
	FrameID:     func(wire.Object) string { return "" },
	Read:        read,
}

// The types of frame, in the order in which they come. A command that ends in the foreground has no
// Backgrounded.
const (
	Started      = "tasklog.exec.started"
	Backgrounded = "tasklog.exec.backgrounded"
	Ended        = "tasklog.exec.ended"
)

// The reasons for which a supervisor ends its command. They are the values of [Frame.StoppedBy].
const (
	// ByRequest is a request to stop the task.
	ByRequest = "stopped"
	// ByTimeout is the end of the command's time limit.
	ByTimeout = "timeout"
	// BySignal is a signal to the caller or to the supervisor.
	BySignal = "interrupted"
)

// SummaryDetail is a key in a task's details. It is there if the summary is something other than the end
// of the output, and its value says what.
const SummaryDetail = "summary_is"

// Frame is one report about a command. The first four fields are always set.
type Frame struct {
	Type    string    `json:"type"`
	Session string    `json:"session_id"`
	Task    string    `json:"task_id"`
	At      time.Time `json:"timestamp"`

	Title         string `json:"title,omitempty"`
	Command       string `json:"command,omitempty"`
	OutputFile    string `json:"output_file,omitempty"`
	PID           int    `json:"pid,omitzero"`
	SupervisorPID int    `json:"supervisor_pid,omitzero"`
	Timeout       string `json:"timeout,omitempty"`

	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// StoppedBy is why the supervisor ended the command, if it did.
	StoppedBy string `json:"stopped_by,omitempty"`
	// Output is the end of the output. A command that is an agent has its final Answer instead.
	Output string `json:"output,omitempty"`
	Answer string `json:"result,omitempty"`
	// OutputLoss says why the output file is not whole.
	OutputLoss string `json:"output_loss,omitempty"`
}

func recognize(frame wire.Object) bool {
	return slices.Contains([]string{Started, Backgrounded, Ended}, frame.Text("type"))
}

// selector keeps every frame of the dialect. A run has one task, so the task's id identifies the run.
type selector struct{}

func (selector) Skim([]byte) bool { return true }

func (selector) Select(frame wire.Object) source.Selection {
	if !recognize(frame) {
		return source.Selection{}
	}
	task := frame.Text("task_id")
	return source.Selection{Session: frame.Text("session_id"), Origin: task, Keep: []source.Kept{{Task: task}}}
}

func read(_ source.Memo, task string, frame wire.Object) source.Facts {
	update := source.Update{Task: task, Kind: tasklog.KindShell, Details: map[string]string{}}
	switch frame.Text("type") {
	case Started:
		update.Signal = source.Start
		update.Command = frame.Text("command")
		update.OutputFile = frame.Text("output_file")
		update.Title = cmp.Or(frame.Text("title"), titleOf(update.Command))
	case Backgrounded:
		update.Signal = source.Progress
		update.Background = true
	case Ended:
		readEnd(&update, frame)
	}
	readDetails(update.Details, frame)
	return source.Facts{Unreadable: task == "", At: frame.Time("timestamp"), Updates: []source.Update{update}}
}

// readDetails adds to details the members that a task's view has no field for.
func readDetails(details map[string]string, frame wire.Object) {
	for _, name := range []string{"pid", "supervisor_pid"} {
		if pid := frame.Count(name); pid != nil {
			details[name] = strconv.FormatInt(*pid, 10)
		}
	}
	for _, name := range []string{"timeout", "signal", "output_loss"} {
		if text := frame.Text(name); text != "" {
			details[name] = text
		}
	}
}

// titleOf returns a command as one short line.
func titleOf(command string) string {
	const maxRunes = 120
	line := strings.Join(strings.Fields(command), " ")
	if title := fmt.Sprintf("%.*s", maxRunes, line); title != line {
		return title + "…"
	}
	return line
}

// readEnd reads the outcome in an Ended frame. If the supervisor ended the command, the task is stopped,
// whatever its signal or exit code.
func readEnd(update *source.Update, frame wire.Object) {
	stoppedBy := frame.Text("stopped_by")
	signal := frame.Text("signal")
	exitCode := frame.Int("exit_code")

	update.Signal = source.Notify
	update.NativeStatus = stoppedBy
	update.Summary = frame.Text("output")
	if answer := frame.Text("result"); answer != "" {
		update.Summary = answer
		update.Details[SummaryDetail] = "the agent's final answer"
	}
	if exitCode != nil {
		update.ExitCode = new(int(*exitCode))
	}
	switch {
	case stoppedBy == ByTimeout:
		update.Status = tasklog.StatusStopped
		update.Error = "it ran out of time"
	case stoppedBy != "":
		update.Status = tasklog.StatusStopped
	case signal != "":
		update.Status = tasklog.StatusFailed
		update.Error = "it was killed by " + signal
	case exitCode == nil:
		update.Status = tasklog.StatusEnded
	case *exitCode == 0:
		update.Status = tasklog.StatusCompleted
	default:
		update.Status = tasklog.StatusFailed
	}
}
