package faults

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// syncBuffer collects what processes write. It can be read while they run.
type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// process is a server or a service that can be killed and started again. It is killed when its test
// ends, and fails the test if it ends by itself.
type process struct {
	name      string
	argv, env []string
	log       syncBuffer

	t  *testing.T
	mu sync.Mutex
	// current is nil once the process has been told to end.
	current *os.Process
	// ended receives the exit code.
	ended chan int
}

func startProcess(t *testing.T, name string, argv, env []string) *process {
	p := &process{name: name, argv: argv, env: env, t: t}
	p.start()
	t.Cleanup(func() {
		p.kill()
		_ = os.WriteFile(filepath.Join(t.ArtifactDir(), name+".log"), []byte(p.log.String()), 0o600) // The file is kept only with go test -artifacts.
	})
	return p
}

func (p *process) start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = make(chan int, 1)
	p.launch()
}

// launch starts the process, with p.mu held. Like the restart policy of docker-compose.yml, it starts it
// again after the one exit that is not a failure: that of a service which found no server at its start.
func (p *process) launch() {
	var stderr syncBuffer
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Env = p.env
	cmd.Stderr = io.MultiWriter(&p.log, &stderr)
	if err := cmd.Start(); err != nil {
		p.t.Errorf("start %s: %v", p.name, err)
		return
	}
	p.current = cmd.Process
	go func() {
		err := cmd.Wait()
		foundNoServer := strings.Contains(stderr.String(), "tasklog: connect to NATS")
		if foundNoServer {
			time.Sleep(200 * time.Millisecond)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.current != nil && foundNoServer {
			p.launch()
			return
		}
		if p.current != nil {
			text := stderr.String()
			p.t.Errorf("%s ended by itself (%v): %s", p.name, err, text[max(len(text)-2000, 0):])
		}
		p.ended <- cmd.ProcessState.ExitCode()
	}()
}

func (p *process) signal(sig syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.current.Signal(sig) // The process may have ended, and be about to start again.
}

func (p *process) pid() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current.Pid
}

func (p *process) kill() { p.end(syscall.SIGKILL) }

// end sends a signal, waits for the process to end, and returns its exit code. That is -1 if the signal
// killed it, or if it had already been ended.
func (p *process) end(sig syscall.Signal) int {
	p.mu.Lock()
	current := p.current
	ended := p.ended
	p.current = nil
	p.mu.Unlock()
	if current == nil {
		return -1
	}
	_ = current.Signal(sig) // The process may have ended by itself.
	return <-ended
}
