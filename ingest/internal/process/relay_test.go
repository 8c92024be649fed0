package process

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/source/claude"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

func TestOnlyOurRepliesAreKeptFromTheHostHoweverOutputIsCut(t *testing.T) {
	const ours = `{"response": {"request_id": "ours", "subtype": "success"}, "type": "control_response"}` + "\r\n"
	before := `{"type":"control_response","response":{"request_id":"req_1"}}` + "\ntext " + ours + "\n" +
		`{"type":"user","request_id":"ours"}` + "\n{" + strings.Repeat(" ", 2*maxReplySize) + ours
	after := ours + `{"no line end`
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var host bytes.Buffer
		filter := newReplyFilter(claude.Agent.Control, &host)
		reply := filter.expectReply("ours")
		filter.expectReply("never answered")
		for text := before + ours + after; text != ""; {
			n := min(1+random.IntN(1<<random.IntN(18)), len(text))
			_, _ = filter.Write([]byte(text[:n]))
			text = text[n:]
		}
		filter.Release()
		if host.String() != before+after || len(reply) != 1 {
			t.Fatalf("the host got %d bytes of %d, and the relay %d replies", host.Len(), len(before+after), len(reply))
		}
	}
}

// connect returns a relay with its host's input, and the input as the agent reads it.
func connect(t *testing.T) (*Relay, io.WriteCloser, *bufio.Reader) {
	relay, err := NewRelay(claude.Agent.Control, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	fd, err := syscall.Dup(int(relay.Stdin.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	agent := os.NewFile(uintptr(fd), "agent")
	fromHost, host := io.Pipe()
	t.Cleanup(func() {
		host.Close()
		agent.Close()
	})
	go relay.CopyInput(fromHost)
	return relay, host, bufio.NewReader(agent)
}

func TestARequestWaitsForTheEndOfTheHostsLine(t *testing.T) {
	relay, host, agent := connect(t)
	_, _ = io.WriteString(host, "the first half")
	_, _ = agent.Peek(1)
	result := make(chan error)
	go func() {
		result <- relay.HandleControl(t.Context(), protocol.OwnerRequest{Action: protocol.ActionStop, Task: tasklog.Task{TaskID: "b\"1\n{}"}})
	}()
	until(t, "the request is on its way", func() bool {
		relay.Stdout.mu.Lock()
		defer relay.Stdout.mu.Unlock()
		return len(relay.Stdout.pending) == 1
	})
	_, _ = io.WriteString(host, " and the second\n")
	first, _ := agent.ReadString('\n')
	second, _ := agent.ReadBytes('\n')
	request := wire.Split(second)
	if first != "the first half and the second\n" || request.Object("request").Text("task_id") != "b\"1\n{}" {
		t.Fatalf("the agent read %q and %q", first, second)
	}
	_, _ = io.WriteString(relay.Stdout, `{"type":"control_response","response":{"subtype":"error","error":"no way","request_id":`+request.Raw("request_id")+"}}\n")
	if err := <-result; !errors.Is(err, protocol.ErrRefused) || !strings.Contains(err.Error(), "no way") {
		t.Errorf("got %v", err)
	}
}

func TestRequestsThatCannotWorkAreRefused(t *testing.T) {
	relay, host, agent := connect(t)
	request := protocol.OwnerRequest{Action: protocol.ActionBackground, Task: tasklog.Task{TaskID: "b1"}}
	if err := relay.HandleControl(t.Context(), request); !errors.Is(err, protocol.ErrRefused) {
		t.Errorf("without a tool call: %v", err)
	}
	host.Close()
	if sent, _ := io.ReadAll(agent); len(sent) > 0 {
		t.Errorf("the agent read %q", sent)
	}
	request.Action = protocol.ActionStop
	if err := relay.HandleControl(t.Context(), request); !errors.Is(err, protocol.ErrRefused) || !strings.Contains(err.Error(), "closed") {
		t.Errorf("with the input closed: %v", err)
	}
}

// until returns once a condition holds, and fails the test if it never does.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for delay := (backoff.Delay{Max: 5 * time.Millisecond}); !holds(); {
		if delay.Wait(ctx) != nil {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
