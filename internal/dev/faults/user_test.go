package faults

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// user runs tasklog commands with a temporary home and an environment of its own.
type user struct {
	t            *testing.T
	binary, home string
	env          []string
}

func newUser(t *testing.T, env ...string) *user {
	home := t.TempDir()
	u := &user{t: t, binary: *binary, home: home, env: []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + home,
		"TASKLOG_HOME=" + home,
		"CLAUDE_CONFIG_DIR=" + filepath.Join(home, "claude"),
		"CODEX_HOME=" + filepath.Join(home, "codex"),
	}}
	return u.with(env...)
}

// with returns the same user with more variables.
func (u *user) with(env ...string) *user {
	return &user{t: u.t, binary: u.binary, home: u.home, env: slices.Concat(u.env, env)}
}

// forSubtest returns the same user, reporting to a subtest.
func (u *user) forSubtest(t *testing.T) *user {
	return &user{t: t, binary: u.binary, home: u.home, env: u.env}
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), u.binary, args...)
	cmd.Env = u.env
	cmd.Dir = u.home
	return cmd
}

// result is the outcome of a command. code is -1 if the command could not start, or a signal killed it.
type result struct {
	stdout, stderr string
	code           int
}

// try runs a tasklog command to its end. The command may fail.
func (u *user) try(stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	cmd := u.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return result{stderr: err.Error(), code: -1}
	}
	return result{stdout: stdout.String(), stderr: stderr.String(), code: cmd.ProcessState.ExitCode()}
}

// run is like try for a command that must succeed.
func (u *user) run(stdin string, args ...string) result {
	u.t.Helper()
	r := u.try(stdin, args...)
	if r.code != 0 {
		u.t.Fatalf("tasklog %s exited with %d: %s", strings.Join(args, " "), r.code, r.stderr)
	}
	return r
}

// mustFail runs a command that must fail with a message that holds want.
func (u *user) mustFail(want string, args ...string) result {
	u.t.Helper()
	r := u.try("", args...)
	if r.code != 1 || !strings.Contains(r.stderr, want) {
		u.t.Errorf("tasklog %s exited with %d and said %q; want 1 and %q", strings.Join(args, " "), r.code, r.stderr, want)
	}
	return r
}

// writeFile writes a file in the user's home, and returns its path.
func (u *user) writeFile(name, text string) string {
	path := filepath.Join(u.home, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		u.t.Error(err)
	}
	return path
}

// spools returns the paths of the user's spool files.
func (u *user) spools() []string {
	paths, _ := filepath.Glob(filepath.Join(u.home, "spool", "*.spool")) // Glob fails only for a malformed pattern.
	return paths
}

// wrappedAgent is a running `tasklog run`. With cat as its agent, what the test emits is the agent's output.
type wrappedAgent struct {
	*exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr syncBuffer
}

// wrap starts `tasklog run` around an agent.
func (u *user) wrap(agent ...string) *wrappedAgent {
	w := &wrappedAgent{Cmd: u.command(append([]string{"run", "--"}, agent...)...)}
	w.Stdout = &w.stdout
	w.Stderr = &w.stderr
	stdin, err := w.StdinPipe()
	if err != nil {
		u.t.Fatal(err)
	}
	w.stdin = stdin
	if err := w.Start(); err != nil {
		u.t.Fatal(err)
	}
	return w
}

// emit writes frames to the agent, and waits until the recorder has passed them on.
func (w *wrappedAgent) emit(t *testing.T, frames string) {
	if _, err := io.WriteString(w.stdin, frames); err != nil {
		t.Fatal(err)
	}
	logtest.Until(t, "the frames have passed through", func() bool { return strings.HasSuffix(w.stdout.String(), frames) })
}

// awaitStderr waits until the recorder has printed text.
func (w *wrappedAgent) awaitStderr(t *testing.T, text string) {
	logtest.Until(t, "the recorder says "+text, func() bool { return strings.Contains(w.stderr.String(), text) })
}
