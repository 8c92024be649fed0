package supervise

import (
	"syscall"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/redact"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// socketVariable names the environment variable that gives a supervisor the file descriptor of its socket.
// The socket carries gob-encoded requests in one direction, and reports in the other.
const socketVariable = "TASKLOG_SUPERVISOR_SOCKET"

// These numbers identify the command's output streams.
const (
	stdoutStream = iota
	stderrStream
)

// request is a message from the caller to the supervisor. Its Kind says which other fields are set.
type request struct {
	Kind   requestKind
	Job    *Job
	Signal syscall.Signal
	Stream int
}

type requestKind int

const (
	// startJob is always the first request. It carries the Job, and its Stream is the stream to which the
	// command's standard error goes.
	startJob requestKind = iota + 1
	// sendSignal forwards Signal to the command.
	sendSignal
	// closeStream says that the caller can no longer write Stream, so the command should get a broken pipe.
	closeStream
	// confirmExit says that the caller has received the command's exit status.
	confirmExit
)

// report is a message from the supervisor to the caller. Any number of reports with Output come first.
// The exchange then ends in one of three ways:
//
//   - The command moved to the background. The last report has a Receipt.
//   - The command ended in the foreground. One report has its Exit, which the caller confirms. The last
//     report follows once the log has the outcome, or once the wait for the log has timed out.
//   - The command could not be started. The last report has an Exit.
type report struct {
	// Stream is the stream to which Output was written.
	Stream  int
	Output  []byte
	Receipt *Receipt
	Exit    *shell.Exit
	// Message, if not empty, is for the user.
	Message string
	Last    bool
}

// Job is a command and the settings with which to run it.
type Job struct {
	Argv []string
	// Title and Command are what the log shows for the task. The title may be empty.
	Title, Command string
	// YieldAfter is how long the command runs before it moves to the background. If it is 0, it moves at once.
	YieldAfter time.Duration
	// Timeout is how long the command runs before it is stopped. If it is 0, there is no limit.
	Timeout time.Duration
	// KillAfter is how long a stop waits between SIGTERM and SIGKILL.
	KillAfter time.Duration
	// MaxOutput is the size limit of the output file.
	MaxOutput int64
	// Labels and Redaction are only passed on to [ServeConfig.Options].
	Labels    map[string]string
	Redaction redact.Config
}

// Receipt identifies a command that has moved to the background.
type Receipt struct {
	ID         string
	TaskID     string
	OutputFile string
	PID        int
}
