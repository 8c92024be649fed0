// Package supervise runs a command as a task that can outlive its caller.
//
// It has two halves. [Call] runs in the caller's process, and starts a supervisor in a session of its
// own, which runs [Serve]. They talk over a socket, so the supervisor never holds the caller's output.
// Only the supervisor decides whether the command ended in the foreground or was handed over, and it
// does so once. So an outcome is delivered inline or as a notice, never both or neither.
package supervise

import (
	"syscall"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

// socketVariable tells a supervisor the file descriptor of the socket to its caller.
const socketVariable = "TASKLOG_SUPERVISOR_SOCKET"

// The streams of output.
const (
	stdout = iota
	stderr
)

// report is a message from the supervisor. Output comes first. Then comes either a Receipt, or an
// Exit that the caller confirms and a last message that says the log has it.
type report struct {
	Stream  int
	Output  []byte
	Receipt *Receipt
	Exit    *shell.Exit
	Message string
	Last    bool
}

// request is a message from the caller.
type request struct {
	Kind   requestKind
	Job    *Job
	Signal syscall.Signal
	Stream int
}

type requestKind int

const (
	// begin comes first. It has the Job, and its Stream is where the command's standard error goes.
	begin requestKind = iota + 1
	sendSignal
	closeStream
	confirmExit
)

// Receipt tells the caller of a command that goes on in the background.
type Receipt struct {
	ID         string `json:"id"`
	TaskID     string `json:"task_id"`
	OutputFile string `json:"output_file"`
	PID        int    `json:"pid"`
}

// Outcome is how a call ended.
type Outcome struct {
	// Receipt is set if the command was handed over. Otherwise it ended with Exit.
	Receipt *Receipt
	Exit    shell.Exit
	// Messages are for the user.
	Messages []string
	// MidLine is true if the standard output so far does not end with a line end.
	MidLine bool
}
