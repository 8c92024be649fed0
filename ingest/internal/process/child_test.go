package process

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

// startScript runs a shell script as a child, away from the user's files.
func startScript(t *testing.T, script string, stdin io.Reader, stdout, stderr io.Writer) *Child {
	t.Helper()
	for _, name := range []string{"HOME", "TASKLOG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	child, err := Start([]string{"sh", "-c", script}, stdin, stdout, stderr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(child.ReleaseSignals)
	t.Cleanup(child.Terminate)
	return child
}

func newPipe(t *testing.T) (readEnd, writeEnd *os.File) {
	t.Helper()
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		readEnd.Close()
		writeEnd.Close()
	})
	return readEnd, writeEnd
}

func readAll(t *testing.T, reader io.Reader) string {
	t.Helper()
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestChildPassesOnOutputAndExit(t *testing.T) {
	// This is more than all the buffers hold, so some are used twice.
	binary := make([]byte, (maxChunks+1)*ChunkSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(binary)

	for _, test := range []struct {
		name, script          string
		stdin, stdout, stderr string
		exit                  shell.Exit
	}{
		{name: "no output", script: "true"},
		{name: "both streams", script: `printf 'a\r\nb'; echo c >&2`, stdout: "a\r\nb", stderr: "c\n"},
		{name: "binary data", script: "cat", stdin: string(binary), stdout: string(binary)},
		{name: "exit code", script: "echo a; exit 7", stdout: "a\n", exit: shell.Exit{Code: 7}},
		{name: "fatal signal", script: "echo a; kill -KILL $$", stdout: "a\n", exit: shell.Exit{Code: 137, Signal: syscall.SIGKILL}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var stdout, stderr bytes.Buffer
			child := startScript(t, test.script, strings.NewReader(test.stdin), &stdout, &stderr)
			if copied := readAll(t, child); copied != test.stdout {
				t.Errorf("the copy is %.40q (%d bytes), want %d bytes", copied, len(copied), len(test.stdout))
			}
			if exit := child.Wait(); exit != test.exit {
				t.Errorf("the exit is %+v, want %+v", exit, test.exit)
			}
			if stdout.String() != test.stdout || stderr.String() != test.stderr {
				t.Errorf("stdout is %.40q (%d bytes) and stderr is %q", stdout.String(), stdout.Len(), stderr.String())
			}
		})
	}
}

func TestChildReceivesSignals(t *testing.T) {
	for _, test := range []struct {
		name string
		send func(*Child)
		want syscall.Signal
	}{
		{"Terminate", (*Child).Terminate, syscall.SIGTERM},
		{"a signal to this process", func(*Child) { _ = syscall.Kill(os.Getpid(), syscall.SIGUSR1) }, syscall.SIGUSR1},
	} {
		t.Run(test.name, func(t *testing.T) {
			child := startScript(t, "echo ready; exec sleep 60", nil, io.Discard, nil)
			if _, err := bufio.NewReader(child).ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			test.send(child)
			if exit := child.Wait(); exit.Signal != test.want {
				t.Errorf("the exit is %+v, want %v", exit, test.want)
			}
		})
	}
}

func TestChildGetsABrokenPipeWhenStdoutIsClosed(t *testing.T) {
	reader, stdout := io.Pipe()
	reader.Close()
	child := startScript(t, "exec yes", nil, stdout, nil)
	readAll(t, child)
	if exit := child.Wait(); exit.Signal != syscall.SIGPIPE {
		t.Errorf("the exit is %+v", exit)
	}
}

func TestStartReportsAMissingProgram(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := Start([]string{"missing"}, nil, io.Discard, nil); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestAGrandchildDoesNotDelayTheEndAndKeepsItsOutput(t *testing.T) {
	stdin, toGrandchild := newPipe(t)
	shown, stdout := newPipe(t)
	// The grandchild copies the child's input, so it lives until the test closes that.
	child := startScript(t, "exec 3<&0; cat <&3 & echo early", stdin, stdout, nil)
	if copied := readAll(t, child); copied != "early\n" {
		t.Errorf("the copy is %q", copied)
	}
	if exit := child.Wait(); exit.Code != 0 {
		t.Errorf("the exit is %+v", exit)
	}
	stdout.Close()
	_, _ = toGrandchild.WriteString("late\n")
	toGrandchild.Close()
	if got := readAll(t, shown); got != "early\nlate\n" {
		t.Errorf("stdout is %q", got)
	}
}

func TestOutputPipeDeliversEverythingBeforeItEnds(t *testing.T) {
	for _, test := range []struct {
		name, output string
		// stillOpen keeps the write end open, as a descendant would.
		stillOpen bool
		// slowReader makes the first read come after the time-out.
		slowReader bool
		want       error
	}{
		{name: "closed", output: "last", want: io.EOF},
		{name: "still open", output: "last", stillOpen: true, want: ErrStillOpen},
		{name: "still open and read late", output: "last", stillOpen: true, slowReader: true, want: ErrStillOpen},
		{name: "still open and empty", stillOpen: true, slowReader: true, want: ErrStillOpen},
	} {
		t.Run(test.name, func(t *testing.T) {
			pipe, writeEnd, err := NewOutputPipe()
			if err != nil {
				t.Fatal(err)
			}
			defer pipe.Close()
			defer writeEnd.Close()
			_, _ = writeEnd.WriteString(test.output)
			if !test.stillOpen {
				writeEnd.Close()
			}
			pipe.ProcessExited()
			if test.slowReader {
				_ = pipe.file.SetReadDeadline(time.Now().Add(-time.Second))
			}

			var got []byte
			buffer := make([]byte, ChunkSize)
			for err == nil {
				var n int
				n, err = pipe.Read(buffer)
				got = append(got, buffer[:n]...)
			}
			if string(got) != test.output || !errors.Is(err, test.want) {
				t.Fatalf("got %q and %v, want %q and %v", got, err, test.output, test.want)
			}
			if test.stillOpen {
				_, _ = writeEnd.WriteString("later")
				writeEnd.Close()
				if rest := readAll(t, pipe.Remainder()); rest != "later" {
					t.Errorf("the remainder is %q", rest)
				}
			}
		})
	}
}
