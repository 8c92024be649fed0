package main

import (
	"os"
	"strconv"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

// disabled reports whether `run` and `exec` are to do nothing but run their commands.
func disabled() bool {
	on, _ := strconv.ParseBool(os.Getenv("TASKLOG_DISABLE")) // anything else is false
	return on
}

func cannotStart(err error) error { return &exit{shell.StartFailure(err), err} }
