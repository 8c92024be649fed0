package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// home is a folder that serves as HOME for the binary under test, and so holds a store of its own.
type home struct{ binary, dir string }

// newHome returns an empty store with its daemon running.
func (b *bench) newHome() home {
	h := b.newStoppedHome()
	h.run("ls")
	return h
}

// newStoppedHome returns an empty store whose daemon has not been started.
func (b *bench) newStoppedHome() home {
	return home{binary: b.binary, dir: must(os.MkdirTemp(b.dir, "home"))}
}

func (h home) remove() {
	h.run("down")
	check(os.RemoveAll(h.dir))
}

func (h home) command(args ...string) *exec.Cmd {
	cmd := exec.Command(h.binary, args...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir,
		"TASKLOG_HOME=" + filepath.Join(h.dir, "tasklog"), "CLAUDE_CONFIG_DIR=" + filepath.Join(h.dir, "claude"),
	}
	return cmd
}

func (h home) run(args ...string) []byte { return output(h.command(args...)) }

func output(cmd *exec.Cmd) []byte {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", cmd, err, &stderr))
	}
	return out
}

// runJSON runs a command with --json, and decodes what it prints.
func runJSON[T any](h home, args ...string) (value T) {
	check(json.Unmarshal(h.run(append(args, "--json")...), &value))
	return value
}

// status is the part of `tasklog status --json` that the benchmarks read.
type status struct {
	PID, Lag int
	LastSeq  uint64 `json:"last_seq"`
}

// ingest imports a file or folder, and waits until the views have caught up. It returns the importer's peak memory.
func (h home) ingest(path string) (peakMB float64) {
	cmd := h.command("ingest", "--quiet", path)
	cmd.Stderr = os.Stderr
	check(cmd.Start())
	peak := watchMemory(cmd)
	check(cmd.Wait())
	for runJSON[struct{ Behind int }](h, "ls", "--with-cursor").Behind > 0 {
		continue
	}
	return peak()
}

// pipe starts a recorder of standard input, and returns a generator that writes a new session to it. finish ends
// the input, and waits for the recorder.
func (h home) pipe() (g *generator, finish func()) {
	cmd := h.command("ingest", "--quiet", "-")
	input := must(cmd.StdinPipe())
	check(cmd.Start())
	// The seed depends on the store, so that a store that is used again gets new ids.
	g = newGenerator(runJSON[status](h, "status").LastSeq + 2)
	g.out = input
	g.session = g.uuid()
	return g, func() {
		input.Close()
		check(cmd.Wait())
	}
}

func (h home) connect() jetstream.JetStream {
	return connect(runJSON[map[string]string](h, "env")["NATS_URL"])
}

func connect(url string) jetstream.JetStream {
	return must(jetstream.New(must(nats.Connect(url)), jetstream.WithDefaultTimeout(time.Minute)))
}

// watchMemory samples the memory of a command that has started. peak waits until the command has ended, and
// returns the most megabytes that it held. The figure from wait(2) is of no use, because a child inherits
// its parent's peak.
func watchMemory(cmd *exec.Cmd) (peak func() float64) {
	result := make(chan float64, 1)
	go func() {
		last := 1.0 // This stands for a command that ends before its first sample.
		for {
			sample := memoryOf(cmd.Process.Pid, "VmHWM")
			time.Sleep(20 * time.Millisecond)
			if sample == 0 {
				break
			}
			last = sample
		}
		result <- last
	}()
	return func() float64 { return <-result }
}

// memoryOf returns the megabytes in a field of /proc/PID/status, or 0 if the process has ended.
func memoryOf(pid int, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib * 1024 / 1e6
}

func (h home) daemonMemory(field string) float64 {
	return memoryOf(runJSON[status](h, "status").PID, field)
}

// daemonCPU returns the CPU time that the daemon uses during some work.
func (h home) daemonCPU(work func()) time.Duration {
	pid := runJSON[status](h, "status").PID
	before := cpuTime(pid)
	work()
	return cpuTime(pid) - before
}

// cpuTime returns how long a process has run, over all its threads.
func cpuTime(pid int) (total time.Duration) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var nanoseconds int64
		must(fmt.Sscan(string(must(os.ReadFile(path))), &nanoseconds))
		total += time.Duration(nanoseconds)
	}
	return total
}
