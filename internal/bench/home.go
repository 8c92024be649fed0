package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// home is a store of the binary under test.
type home struct{ binary, dir string }

// newHome returns an empty store with its daemon running.
func (b *bench) newHome() home {
	h := b.coldHome()
	h.run("ls")
	return h
}

func (b *bench) coldHome() home { return home{b.binary, must(os.MkdirTemp(b.dir, "home"))} }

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

func printed[T any](h home, args ...string) (value T) {
	check(json.Unmarshal(h.run(append(args, "--json")...), &value))
	return value
}

type status struct{ PID, Lag int }

// ingest imports inputs, and returns once a list shows all of them, with the importer's peak memory.
func (h home) ingest(path string) (peakMB float64) {
	cmd := h.command("ingest", "--quiet", path)
	output(cmd)
	for printed[struct{ Behind int }](h, "ls", "--with-cursor").Behind > 0 {
		continue
	}
	return peakMemory(cmd)
}

func (h home) connect() jetstream.JetStream {
	return connect(printed[map[string]string](h, "env")["NATS_URL"])
}

func connect(url string) jetstream.JetStream {
	return must(jetstream.New(must(nats.Connect(url)), jetstream.WithDefaultTimeout(time.Minute)))
}

// peakMemory returns the most megabytes that a command held. Linux counts that in KiB.
func peakMemory(cmd *exec.Cmd) float64 {
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

// daemonMemory returns the megabytes in a field of the daemon's /proc status, such as VmRSS.
func (h home) daemonMemory(field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", printed[status](h, "status").PID)))), field+":")
	var kib float64
	must(fmt.Sscan(rest, &kib))
	return kib * 1024 / 1e6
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
