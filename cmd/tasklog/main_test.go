package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tasklog-dev/tasklog/internal/daemon"
)

// TestMain puts the command on the PATH of every test in this package. The command is a copy of the test
// binary, so under -race it has the race detector too.
func TestMain(m *testing.M) {
	testscript.Main(raceCheckedTests{m}, map[string]func(){"tasklog": main, "nats-server": natsServerMain})
}

// raceReportDir is where subprocesses write the reports of the race detector. It is set before any test runs.
var raceReportDir string

// raceCheckedTests runs the tests, and fails if any of their subprocesses has reported a data race.
//
// A test cannot tell by itself: nobody reads the exit status of a daemon or a supervisor, and a process that
// is killed has none to give. The detector writes each report as soon as it finds the race.
type raceCheckedTests struct{ m *testing.M }

func (r raceCheckedTests) Run() int {
	dir, err := os.MkdirTemp("", "tasklog-races-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	raceReportDir = dir

	// A signal that is ignored, as under nohup, stays so in a subprocess, and the tests that send it would hang.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}

	code := r.m.Run()
	if err := readRaceReports(dir); err != nil {
		fmt.Fprintf(os.Stderr, "FAIL: %v\n", err)
		return 1
	}
	return code
}

// readRaceReports returns an error with the text of every report in dir, or nil if there is none.
func readRaceReports(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var reports error
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		reports = errors.Join(reports, fmt.Errorf("a subprocess reported a data race in %s:\n%s", file.Name(), text))
	}
	return reports
}

// homeVariables returns the environment that every subprocess of a test needs. It keeps the subprocess's
// files in the folder home, and sends its race reports to raceReportDir.
func homeVariables(home string) []string {
	return []string{
		"HOME=" + home,
		"TASKLOG_HOME=" + filepath.Join(home, "tasklog"),
		"CLAUDE_CONFIG_DIR=" + filepath.Join(home, "claude"),
		"CODEX_HOME=" + filepath.Join(home, "codex"),
		// Only a binary built with -race reads GORACE. By default it would sleep for a second as it exits.
		// The daemon and the supervisor inherit the variable.
		"GORACE=atexit_sleep_ms=0 log_path='" + filepath.Join(raceReportDir, "race") + "'",
	}
}

// stopDaemons stops the daemon of every store below a folder.
func stopDaemons(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Name() == "daemon.lock" {
			_, _ = daemon.Home(filepath.Dir(path)).Stop(context.Background())
		}
		return nil
	})
}
