package main

import (
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// TestCommandsRunAsIfDirectly checks that a command behaves under `run` as if it had been run directly, and
// under `exec` too for as long as it stays in the foreground.
func TestCommandsRunAsIfDirectly(t *testing.T) {
	for _, wrapper := range [][]string{{"run"}, {"exec", "--yield-after=1h"}} {
		t.Run(wrapper[0], func(t *testing.T) {
			a := newAccount(t)
			start := func(script string) *running { return a.launch(append(wrapper, "--", "sh", "-c", script)...) }
			checkBytesPassThrough(t, start)
			checkSignalsPassThrough(t, start)

			// The command learns of a closed output as it would without tasklog.
			r := start("exec yes")
			r.expect("y")
			r.pipe.Close()
			if r.exit().Code != 128+int(syscall.SIGPIPE) {
				t.Errorf("with a closed output, it ended with %v", r.ProcessState)
			}

			// A grandchild that holds the pipe does not hold up the exit, and can go on writing.
			a.hold()
			r = start(`(` + untilReleased + `; echo late) 2>/dev/null & echo early; exit 4`)
			r.expect("early")
			if r.exit().Code != 4 {
				t.Errorf("with a grandchild, it ended with %v", r.ProcessState)
			}
			a.release()
			if wrapper[0] == "run" {
				r.expect("late")
			} else {
				logtest.Until(t, "the file has the rest", func() bool {
					return string(a.output("logs", a.awaitTask("--text", "late").ID)) == "early\nlate\n"
				})
			}
		})
	}
}

func checkBytesPassThrough(t *testing.T, start func(string) *running) {
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	input := "\xef\xbb\xbf" + agenttest.Frames("bytes", "init\nstarted b1") + "crlf\r\n" + string(noise) + "no line end"
	r := start("cat; printf 'to stderr\\n' >&2; exit 7")
	go func() {
		_, _ = io.WriteString(r.input, input) // a failure shows in the comparison below
		r.input.Close()
	}()
	output, _ := io.ReadAll(r.lines)
	if exit := r.exit(); string(output) != input || exit.Code != 7 || !strings.HasPrefix(r.errors.String(), "to stderr\n") {
		t.Errorf("got %d bytes of %d, exit %v and stderr %q", len(output), len(input), exit, &r.errors)
	}
}

func checkSignalsPassThrough(t *testing.T, start func(string) *running) {
	r := start(`trap 'echo usr1' USR1; trap 'echo term; exit 9' TERM; echo ready; while [ -d "$HOME" ]; do sleep 0.02 & wait; done`)
	r.expect("ready")
	_ = r.Process.Signal(syscall.SIGUSR1)
	r.expect("usr1")
	_ = r.Process.Signal(syscall.SIGTERM)
	if rest, exit := r.finish(); rest != "term\n" || exit != (shell.Exit{Code: 9}) {
		t.Errorf("after a trapped TERM: %q, %v", rest, exit)
	}

	r = start("echo ready; exec cat")
	r.expect("ready")
	_ = r.Process.Signal(syscall.SIGTERM)
	if r.exit().Signal != syscall.SIGTERM {
		t.Errorf("after a fatal TERM, it ended with %v", r.ProcessState)
	}
}
