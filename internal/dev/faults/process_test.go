package faults

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

var binary = flag.String("tasklog", "", "the binary to test; by default one is built")

// asServer in the environment makes the test binary nats-server.
const asServer = "FAULTS_NATS_SERVER=1"

func TestMain(m *testing.M) {
	run := func() error { return runTests(m) }
	if name, _, _ := strings.Cut(asServer, "="); os.Getenv(name) != "" {
		run = runServer
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	if flag.Parse(); *binary == "" {
		dir, err := os.MkdirTemp("", "tasklog-faults")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if *binary, err = build(dir); err != nil {
			return err
		}
	}
	m.Run()
	return nil
}

func build(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "tasklog")
	args := append(append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}, flags...), "../../../cmd/tasklog")
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tasklog: %w\n%s", err, output)
	}
	return path, nil
}

// runServer reads its command line and its configuration as nats-server does.
func runServer() error {
	options, err := server.ConfigureOptions(flag.NewFlagSet("nats-server", flag.ExitOnError), os.Args[1:], nil, nil, nil)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

// output collects what processes write.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// daemon is a process that can be killed and started again. It ends with its test.
type daemon struct {
	name      string
	argv, env []string
	log       output

	t  *testing.T
	mu sync.Mutex
	// process is nil once it has been told to end, and ended gives its exit code.
	process *os.Process
	ended   chan int
}

func startDaemon(t *testing.T, name string, argv, env []string) *daemon {
	d := &daemon{name: name, argv: argv, env: env, t: t}
	d.start()
	t.Cleanup(func() {
		d.kill()
		_ = os.WriteFile(filepath.Join(t.ArtifactDir(), name+".log"), []byte(d.log.String()), 0o600) // only for go test -artifacts
	})
	return d
}

func (d *daemon) start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended = make(chan int, 1)
	d.launch()
}

// launch keeps to the restart policy of docker-compose.yml in the one case that is no failure: a
// service that found no server when it began.
func (d *daemon) launch() {
	var said output
	cmd := exec.Command(d.argv[0], d.argv[1:]...)
	cmd.Env, cmd.Stderr = d.env, io.MultiWriter(&d.log, &said)
	if err := cmd.Start(); err != nil {
		d.t.Errorf("start %s: %v", d.name, err)
		return
	}
	d.process = cmd.Process
	go func() {
		err := cmd.Wait()
		unconnected := strings.Contains(said.String(), "tasklog: connect to NATS")
		if unconnected {
			time.Sleep(200 * time.Millisecond)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.process != nil && unconnected {
			d.launch()
			return
		}
		if text := said.String(); d.process != nil {
			d.t.Errorf("%s ended by itself (%v): %s", d.name, err, text[max(len(text)-2000, 0):])
		}
		d.ended <- cmd.ProcessState.ExitCode()
	}()
}

func (d *daemon) signal(sig syscall.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_ = d.process.Signal(sig) // it may be about to start again
}

func (d *daemon) pid() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.process.Pid
}

func (d *daemon) kill() { d.end(syscall.SIGKILL) }

// end sends a signal, and returns the exit code.
func (d *daemon) end(sig syscall.Signal) int {
	d.mu.Lock()
	process, ended := d.process, d.ended
	d.process = nil
	d.mu.Unlock()
	if process == nil {
		return -1
	}
	_ = process.Signal(sig) // it may have ended by itself
	return <-ended
}

// user is an account on a machine, with a home of its own.
type user struct {
	t            *testing.T
	binary, home string
	env          []string
}

func newUser(t *testing.T, env ...string) *user {
	home := t.TempDir()
	return &user{t, *binary, home, append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TASKLOG_HOME=" + home, "CLAUDE_CONFIG_DIR=" + filepath.Join(home, "claude"),
		"CODEX_HOME=" + filepath.Join(home, "codex"),
	}, env...)}
}

// with returns the same user with more variables.
func (u *user) with(env ...string) *user {
	return &user{u.t, u.binary, u.home, append(u.env[:len(u.env):len(u.env)], env...)}
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), u.binary, args...)
	cmd.Env, cmd.Dir = u.env, u.home
	return cmd
}

type result struct {
	stdout, stderr string
	code           int
}

// try runs tasklog to its end.
func (u *user) try(stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	cmd := u.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return result{"", err.Error(), -1}
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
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

// refused runs a command that must fail with a message that holds want.
func (u *user) refused(want string, args ...string) result {
	u.t.Helper()
	r := u.try("", args...)
	if r.code != 1 || !strings.Contains(r.stderr, want) {
		u.t.Errorf("tasklog %s exited with %d and said %q; want 1 and %q", strings.Join(args, " "), r.code, r.stderr, want)
	}
	return r
}

// file writes a file in the user's home, and returns its path.
func (u *user) file(name, text string) string {
	path := filepath.Join(u.home, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		u.t.Error(err)
	}
	return path
}

func (u *user) spools() []string {
	paths, _ := filepath.Glob(filepath.Join(u.home, "spool", "*.spool")) // the pattern is good
	return paths
}

// in returns the same user for a subtest.
func (u *user) in(t *testing.T) *user { return &user{t, u.binary, u.home, u.env} }
