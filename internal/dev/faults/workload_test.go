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

// input is the output of one agent.
type input struct {
	session string
	frames  []string
	// acknowledged is how many of the frames a recorder has taken and then exited with success. The log must
	// end up with at least those.
	acknowledged int
}

// newInput makes up tasks that overlap. A task drops out of the inventory before or after its notification,
// or without one.
func newInput(random *rand.Rand, session string) *input {
	var script, live []string
	inventory := func() string { return "inventory " + strings.Join(live, " ") }
	for step := range 20 + random.IntN(60) {
		i := random.IntN(max(len(live), 1))
		switch choice := random.IntN(6); {
		case len(live) == 0 || choice == 0:
			live = append(live, fmt.Sprintf("%c%d", pick(random, 'a', 'b', 'w'), step))
			script = append(script, "started "+live[len(live)-1], inventory())
		case choice == 1:
			end := fmt.Sprintf("notification %s status=%s", live[i], pick(random, "completed", "failed", "stopped"))
			live = slices.Delete(live, i, i+1)
			endings := [][]string{{end, inventory()}, {inventory(), end}, {inventory()}}
			script = append(script, pick(random, endings...)...)
		case live[i][0] == 'w':
			script = append(script, fmt.Sprintf("agent %s index=%d state=done tokens=%d", live[i], random.IntN(4), step))
		default:
			script = append(script, fmt.Sprintf("progress %s usage.total_tokens=%d", live[i], step))
		}
	}
	frames := agenttest.Frames(session, strings.Join(script, "\n"))
	return &input{session: session, frames: slices.Collect(strings.Lines(frames))}
}

// workload keeps recorders busy, and remembers what they were given.
type workload struct {
	user *user

	mu     sync.Mutex
	inputs []*input
	// running holds the recorders that faults can hit.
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
		case 0: // Two recorders race for one run.
			recorders.Go(func() { w.recordLive(in) })
			recorders.Go(func() { w.recordLive(in) })
		case 1:
			w.recordLive(in)
		case 2: // A file is imported twice, and grows in between.
			w.ingest(in, len(in.frames)/2, "--keep-open")
			w.ingest(in, len(in.frames))
		}
		recorders.Wait()
	}
}

// recordLive runs an agent that emits its frames in small bursts. Whatever happens to the log, a recorder that
// is not killed must pass everything through, and leave every frame in the log or in a spool.
func (w *workload) recordLive(in *input) {
	var stdout, stderr syncBuffer
	cmd := w.user.command("run", "--", "cat")
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		w.user.t.Error(err)
		return
	}
	go func() {
		defer stdin.Close()
		for burst := range slices.Chunk(in.frames, 3) {
			time.Sleep(80 * time.Millisecond)
			_, _ = io.WriteString(stdin, strings.Join(burst, "")) // This fails if the recorder was killed.
		}
	}()
	code := w.runRecorder(cmd)
	switch {
	case code == 0 && stdout.String() == strings.Join(in.frames, ""):
		w.acknowledge(in, len(in.frames))
	case code != -1:
		w.user.t.Errorf("run of %s exited with %d after %d bytes: %s", in.session, code, len(stdout.String()), stderr.String())
	}
}

// ingest imports the first frames of an input from a file.
func (w *workload) ingest(in *input, frames int, flags ...string) {
	path := w.user.writeFile(in.session+".jsonl", strings.Join(in.frames[:frames], ""))
	cmd := w.user.command(append([]string{"ingest", "--quiet", path}, flags...)...)
	code := w.runRecorder(cmd)
	if code == 0 {
		w.acknowledge(in, frames)
	} else {
		time.Sleep(200 * time.Millisecond) // If it could not connect, an immediate next import could not either.
	}
}

func (w *workload) acknowledge(in *input, frames int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	in.acknowledged = max(in.acknowledged, frames)
}

// runRecorder runs a recorder where faults can reach it. It returns its exit code, or -1 if it was killed.
func (w *workload) runRecorder(cmd *exec.Cmd) int {
	if err := cmd.Start(); err != nil {
		w.user.t.Error(err)
		return -1
	}
	w.mu.Lock()
	w.running = append(w.running, cmd.Process)
	w.mu.Unlock()
	_ = cmd.Wait() // ProcessState has the outcome.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = slices.DeleteFunc(w.running, func(p *os.Process) bool { return p == cmd.Process })
	return cmd.ProcessState.ExitCode()
}

// signal sends a signal to one of the running recorders, and returns it, or nil if there was none.
func (w *workload) signal(choice int, sig os.Signal) *os.Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.running) == 0 {
		return nil
	}
	recorder := w.running[choice%len(w.running)]
	if err := recorder.Signal(sig); err != nil {
		return nil
	}
	return recorder
}
