package faults

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

// input is the output of one agent, and how much of it a recorder has answered for.
type input struct {
	session      string
	frames       []string
	acknowledged int
}

// newInput makes up tasks that overlap, and end in either order of drop and notification.
func newInput(random *rand.Rand, session string) *input {
	var script, live []string
	inventory := func() string { return "inventory " + strings.Join(live, " ") }
	for step := range 20 + random.IntN(60) {
		i := random.IntN(max(len(live), 1))
		switch choice := random.IntN(6); {
		case len(live) == 0 || choice == 0:
			live = append(live, fmt.Sprintf("%c%d", "abw"[random.IntN(3)], step))
			script = append(script, "started "+live[len(live)-1], inventory())
		case choice == 1:
			end := fmt.Sprintf("notification %s status=%s", live[i], []string{"completed", "failed", "stopped"}[random.IntN(3)])
			live = slices.Delete(live, i, i+1)
			script = append(script, [][]string{{end, inventory()}, {inventory(), end}, {inventory()}}[random.IntN(3)]...)
		case live[i][0] == 'w':
			script = append(script, fmt.Sprintf("agent %s index=%d state=done tokens=%d", live[i], random.IntN(4), step))
		default:
			script = append(script, fmt.Sprintf("progress %s usage.total_tokens=%d", live[i], step))
		}
	}
	return &input{session: session, frames: slices.Collect(strings.Lines(agenttest.Frames(session, strings.Join(script, "\n"))))}
}

// workload keeps recorders busy, and remembers what they were given.
type workload struct {
	user *user

	mu      sync.Mutex
	inputs  []*input
	running []*os.Process
}

// record records one input after another until ctx ends.
func (w *workload) record(ctx context.Context, random *rand.Rand, name string) {
	for n := 0; ctx.Err() == nil; n++ {
		in := newInput(random, fmt.Sprint(name, "-", n))
		w.mu.Lock()
		w.inputs = append(w.inputs, in)
		w.mu.Unlock()
		var recorders sync.WaitGroup
		switch n % 3 {
		case 0: // two recorders race for one run
			recorders.Go(func() { w.live(in) })
			recorders.Go(func() { w.live(in) })
		case 1:
			w.live(in)
		case 2: // a file that grows
			w.ingest(in, len(in.frames)/2, "--keep-open")
			w.ingest(in, len(in.frames))
		}
		recorders.Wait()
	}
}

// live runs an agent that emits its frames in small bursts. Whatever befalls the log, a recorder that
// is not killed must pass everything through, and leave every frame in the log or in a spool.
func (w *workload) live(in *input) {
	var stdout, stderr output
	cmd := w.user.command("run", "--", "cat")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		w.user.t.Error(err)
		return
	}
	go func() {
		defer stdin.Close()
		for burst := range slices.Chunk(in.frames, 3) {
			time.Sleep(80 * time.Millisecond)
			_, _ = io.WriteString(stdin, strings.Join(burst, "")) // it fails if the recorder was killed
		}
	}()
	switch code := w.expose(cmd); {
	case code == 0 && stdout.String() == strings.Join(in.frames, ""):
		w.acknowledge(in, len(in.frames))
	case code != -1:
		w.user.t.Errorf("run of %s exited with %d after %d bytes: %s", in.session, code, len(stdout.String()), stderr.String())
	}
}

func (w *workload) ingest(in *input, frames int, flags ...string) {
	path := w.user.file(in.session+".jsonl", strings.Join(in.frames[:frames], ""))
	if w.expose(w.user.command(append([]string{"ingest", "--quiet", path}, flags...)...)) == 0 {
		w.acknowledge(in, frames)
	} else {
		time.Sleep(200 * time.Millisecond) // it could not connect, and the next would fare no better
	}
}

func (w *workload) acknowledge(in *input, frames int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	in.acknowledged = max(in.acknowledged, frames)
}

// expose runs a recorder where faults can reach it. It returns its exit code, or -1 if it was killed.
func (w *workload) expose(cmd *exec.Cmd) int {
	if err := cmd.Start(); err != nil {
		w.user.t.Error(err)
		return -1
	}
	w.mu.Lock()
	w.running = append(w.running, cmd.Process)
	w.mu.Unlock()
	_ = cmd.Wait() // the state tells
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = slices.DeleteFunc(w.running, func(p *os.Process) bool { return p == cmd.Process })
	return cmd.ProcessState.ExitCode()
}

// signal sends a signal to one of the running recorders, and returns it, or nil if there was none.
func (w *workload) signal(choice int, sig os.Signal) *os.Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.running); n > 0 && w.running[choice%n].Signal(sig) == nil {
		return w.running[choice%n]
	}
	return nil
}
