package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/wrap"
)

// disabled reports whether `run` and `exec` are to do nothing but run their commands.
func disabled() bool {
	on, _ := strconv.ParseBool(os.Getenv("TASKLOG_DISABLE")) // anything else is false
	return on
}

func cannotStart(err error) error { return &exit{wrap.StartFailure(err), err} }

// describeProcess notes where a command runs. Of the command itself it keeps only the program,
// because the arguments hold the prompt.
func describeProcess(ctx context.Context, options *record.Options, argv []string) {
	options.Live = func() bool { return true }
	opened := &options.Opened
	opened.Input, opened.Heartbeat = filepath.Base(argv[0]), true
	// Whatever cannot be found out is left out.
	opened.Host, _ = os.Hostname()
	opened.Folder, _ = os.Getwd()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	commit, _ := exec.CommandContext(ctx, "git", "rev-parse", "--verify", "--quiet", "HEAD").Output()
	opened.Commit = strings.TrimSpace(string(commit))
}
