package main

import (
	"os"
	"strconv"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

// recordingDisabled reports whether TASKLOG_DISABLE tells `run` and `exec` only to run their commands.
func recordingDisabled() bool {
	disabled, _ := strconv.ParseBool(os.Getenv("TASKLOG_DISABLE")) // a value that does not parse is false
	return disabled
}

// replaceProcess replaces this process with a command. It returns only if the command cannot start, with
// an error that has the exit code that a shell would give.
func replaceProcess(argv []string) error {
	err := shell.Replace(argv)
	return &exitError{status: shell.StartFailure(err), cause: err}
}

// discardSignals keeps signals from ending this process. Unlike ignored signals, they still have their
// usual effect on a child.
func discardSignals(signals ...os.Signal) { shell.Catch(make(chan os.Signal, 1), signals...) }
