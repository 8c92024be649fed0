// Package exec is the dialect in which the supervisor of `tasklog exec` tells of its command.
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
		Words:   []string{"type", "stopped_by", "signal", "timestamp"},
		Content: []string{"result", "output"},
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

// The reasons for which a supervisor ends its command.
const (
	ByRequest = "stopped"
	ByTimeout = "timeout"
	// BySignal is a signal to the caller or to the supervisor.
	BySignal = "interrupted"
)

// SummaryDetail is in the details of a task whose summary is not the last of its output.
const SummaryDetail = "summary_is"

// Frame is one fact about a command.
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
	// Output is the last of the output. A command that is an agent has its final Answer instead.
	Output string `json:"output,omitempty"`
	Answer string `json:"result,omitempty"`
	// OutputLoss says why the output file is not whole.
	OutputLoss string `json:"output_loss,omitempty"`
}

func recognize(frame wire.Object) bool {
	return slices.Contains([]string{Started, Backgrounded, Ended}, frame.Text("type"))
}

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
		update.Signal, update.Command, update.OutputFile = source.Start, frame.Text("command"), frame.Text("output_file")
		update.Title = cmp.Or(frame.Text("title"), titleOf(update.Command))
	case Backgrounded:
		update.Signal, update.Background = source.Progress, true
	case Ended:
		readEnd(&update, frame)
	}
	for _, name := range []string{"pid", "supervisor_pid"} {
		if pid := frame.Count(name); pid != nil {
			update.Details[name] = strconv.FormatInt(*pid, 10)
		}
	}
	for _, name := range []string{"timeout", "signal", "output_loss"} {
		if text := frame.Text(name); text != "" {
			update.Details[name] = text
		}
	}
	return source.Facts{Unreadable: task == "", At: frame.Time("timestamp"), Updates: []source.Update{update}}
}

// titleOf returns a command as one short line.
func titleOf(command string) string {
	const longest = 120
	line := strings.Join(strings.Fields(command), " ")
	if title := fmt.Sprintf("%.*s", longest, line); title != line {
		return title + "…"
	}
	return line
}

func readEnd(update *source.Update, frame wire.Object) {
	update.Signal, update.NativeStatus = source.Notify, frame.Text("stopped_by")
	update.Summary = frame.Text("output")
	if answer := frame.Text("result"); answer != "" {
		update.Summary, update.Details[SummaryDetail] = answer, "the agent's final answer"
	}
	code := frame.Int("exit_code")
	if code != nil {
		update.ExitCode = new(int(*code))
	}
	switch signal := frame.Text("signal"); {
	case update.NativeStatus == ByTimeout:
		update.Status, update.Error = tasklog.StatusStopped, "it ran out of time"
	case update.NativeStatus != "":
		update.Status = tasklog.StatusStopped
	case signal != "":
		update.Status, update.Error = tasklog.StatusFailed, "it was killed by "+signal
	case code == nil:
		update.Status = tasklog.StatusEnded
	case *code == 0:
		update.Status = tasklog.StatusCompleted
	default:
		update.Status = tasklog.StatusFailed
	}
}
