package supervise

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tasklog-dev/tasklog/ingest/internal/process"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// processGroup is a command in a process group of its own.
type processGroup struct {
	cmd *exec.Cmd
	// outlets are by stream. There is one if both streams share a pipe.
	outlets []*process.OutputPipe
	reading sync.WaitGroup
	// held marks the outlets that the command left to its children.
	held [2]bool
}

// startProcess runs a command with its standard error in the given stream.
func startProcess(argv []string, stdin *os.File, errorStream int) (*processGroup, error) {
	p := &processGroup{cmd: shell.Command(argv)}
	var inputs []*os.File
	for stream := stdout; stream <= errorStream; stream++ {
		outlet, input, err := process.NewOutlet()
		if err != nil {
			return nil, err
		}
		defer input.Close()
		p.outlets, inputs = append(p.outlets, outlet), append(inputs, input)
	}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, inputs[stdout], inputs[errorStream]
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return p, p.cmd.Start()
}

// read gives each piece of output to take, which must not keep it.
func (p *processGroup) read(take func(stream int, data []byte)) {
	for stream, outlet := range p.outlets {
		p.reading.Go(func() {
			buffer := make([]byte, process.ChunkSize)
			for {
				n, err := outlet.Read(buffer)
				if err != nil {
					p.held[stream] = errors.Is(err, process.ErrHeld)
					return
				}
				take(stream, buffer[:n])
			}
		})
	}
}

func (p *processGroup) wait() shell.Exit {
	_ = p.cmd.Wait() // the process state tells
	return shell.ExitOf(p.cmd.ProcessState)
}

// drain returns once all that the command wrote has been taken. It follows wait.
func (p *processGroup) drain() {
	for _, outlet := range p.outlets {
		outlet.Exited()
	}
	p.reading.Wait()
}

// copyRest copies what the command's children write, for as long as they live. It follows drain.
func (p *processGroup) copyRest(to io.Writer) {
	for stream, outlet := range p.outlets {
		if p.held[stream] {
			p.reading.Go(func() { _, _ = io.Copy(to, outlet.Rest()) }) // any error is the end of it
		}
	}
	p.reading.Wait()
}

// signal sends to the whole group, and reports whether anyone is left in it.
func (p *processGroup) signal(sig syscall.Signal) bool {
	return unix.Kill(-p.cmd.Process.Pid, sig) == nil
}

// terminate asks the group to end, and kills what is left of it after the grace.
func (p *processGroup) terminate(grace time.Duration) {
	p.signal(unix.SIGTERM)
	p.signal(unix.SIGCONT) // a stopped process would not see it
	for deadline := time.Now().Add(grace); p.signal(0); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.signal(unix.SIGKILL)
			return
		}
	}
}
