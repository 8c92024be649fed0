package main

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestRunCheckWhileTheServerHangs(t *testing.T) {
	for _, c := range []struct {
		name, recording, spoolLimit, want string
		code                              int
	}{
		{"passes", "clear", "1MiB", "Check passed", 0},
		{"fails", "bash-fail", "1MiB", "✗ failed  byq3wopp0", exitCheckFailed},
		{"overflows its spool", "clear", "2KiB", "✗ gap", exitCheckFailed},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			// The listener never accepts, so a client connects and then hears nothing.
			silent, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer silent.Close()
			cmd := exec.Command("tasklog", "run", "--check", "--", "cat", "../../testdata/claude/"+c.recording+".jsonl")
			cmd.Env = append(homeVariables(t.TempDir()),
				"PATH="+os.Getenv("PATH"), "TASKLOG_URL=nats://"+silent.Addr().String(), "TASKLOG_SPOOL_LIMIT="+c.spoolLimit)
			var stderr strings.Builder
			cmd.Stderr = &stderr
			err = cmd.Run()
			if cmd.ProcessState.ExitCode() != c.code || !strings.Contains(stderr.String(), c.want) {
				t.Errorf("want exit code %d and %q; got %v and\n%s", c.code, c.want, err, &stderr)
			}
		})
	}
}
