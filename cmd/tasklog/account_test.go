package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// account is a home folder in which a test runs the command.
type account struct {
	t      *testing.T
	dir    string
	binary string
	// variables are added to the environment.
	variables []string
}

// newAccount makes the test parallel, and stops the account's daemon at its end.
func newAccount(t *testing.T) *account {
	t.Parallel()
	a := &account{t: t, dir: t.TempDir(), binary: "tasklog"}
	t.Cleanup(func() { stopDaemons(a.dir) })
	return a
}

func (a *account) home() daemon.Home { return daemon.Home(filepath.Join(a.dir, "tasklog")) }

// environment returns the whole environment of a process that runs in the account.
func (a *account) environment() []string {
	return slices.Concat(homeVariables(a.dir), a.variables, []string{"PATH=" + filepath.Join(a.dir, "bin") + ":" + os.Getenv("PATH")})
}

// output runs a command that must succeed, and returns its standard output.
func (a *account) output(args ...string) []byte {
	a.t.Helper()
	cmd := exec.Command(a.binary, args...)
	cmd.Env = a.environment()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		a.t.Errorf("tasklog %s: %v: %s", args[0], err, &stderr)
	}
	return out
}

// printed runs a command with --json, and decodes its output.
func printed[T any](a *account, args ...string) (value T) {
	a.t.Helper()
	if err := json.Unmarshal(a.output(append(args, "--json")...), &value); err != nil {
		a.t.Errorf("tasklog %s: %v", args[0], err)
	}
	return value
}

// untilReleased is a shell command that lasts from [account.hold] until [account.release], or until the end
// of the test.
const untilReleased = `while [ -e hold ]; do sleep 0.02; done`

func (a *account) hold()    { a.save("hold", "") }
func (a *account) release() { _ = os.Remove(filepath.Join(a.dir, "hold")) }

// save writes a file in the account's folder.
func (a *account) save(name, text string) {
	a.t.Helper()
	if err := os.WriteFile(filepath.Join(a.dir, name), []byte(text), 0o600); err != nil {
		a.t.Fatal(err)
	}
}

// awaitTask returns the only task that passes the filters of `ls`, once there is one.
func (a *account) awaitTask(filters ...string) tasklog.Task {
	a.t.Helper()
	var tasks []tasklog.Task
	logtest.Until(a.t, "there is one task", func() bool {
		tasks = printed[[]tasklog.Task](a, append([]string{"ls", "--all"}, filters...)...)
		return len(tasks) == 1
	})
	return tasks[0]
}

// running is a command that a test talks to, in the account's folder.
type running struct {
	*exec.Cmd
	t     *testing.T
	input io.WriteCloser
	// pipe is the test's end of the standard output, and lines reads from it.
	pipe  *os.File
	lines *bufio.Reader
	// errors collects the standard error. It may be read once the command has exited.
	errors strings.Builder
}

// launch starts a command, which is killed at the end of the test if it is still running.
func (a *account) launch(args ...string) *running {
	a.t.Helper()
	r := &running{Cmd: exec.Command(a.binary, args...), t: a.t}
	r.Dir = a.dir
	r.Env = a.environment()
	pipe, stdout, err := os.Pipe()
	if err != nil {
		a.t.Fatal(err)
	}
	defer stdout.Close()
	_ = pipe.SetReadDeadline(time.Now().Add(2 * time.Minute)) // it only ends tests that have failed
	r.Stdout = stdout
	r.Stderr = &r.errors
	r.pipe = pipe
	r.lines = bufio.NewReader(pipe)
	r.input, err = r.StdinPipe()
	if err != nil {
		a.t.Fatal(err)
	}
	if err := r.Start(); err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() {
		_ = r.Process.Kill()
		pipe.Close()
	})
	return r
}

func (r *running) send(text string) {
	r.t.Helper()
	if _, err := io.WriteString(r.input, text); err != nil {
		r.t.Fatal(err)
	}
}

// expect reads the next line of output, which must be want.
func (r *running) expect(want string) {
	r.t.Helper()
	if line, err := r.lines.ReadString('\n'); line != want+"\n" {
		r.t.Fatalf("read %q (%v), want %q", line, err, want)
	}
}

// exit waits for the command, and returns how it ended.
func (r *running) exit() shell.Exit {
	_ = r.Wait() // the process state says how it ended
	return shell.ExitOf(r.ProcessState)
}

// finish closes the input, and returns the rest of the output once nobody holds that open.
func (r *running) finish() (string, shell.Exit) {
	r.t.Helper()
	r.input.Close()
	rest, err := io.ReadAll(r.lines)
	r.pipe.Close()
	if err != nil {
		r.t.Errorf("read the output: %v", err)
	}
	return string(rest), r.exit()
}
