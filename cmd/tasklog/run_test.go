package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

func TestARunSaysWhereAndHowItsAgentRan(t *testing.T) {
	a := newAccount(t)
	commit := ""
	if _, err := exec.LookPath("git"); err == nil {
		git := exec.Command("sh", "-ec", "git init -q; git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m t; git rev-parse HEAD")
		git.Dir = a.dir
		git.Env = a.environment()
		out, err := git.Output()
		if err != nil {
			t.Fatal(err)
		}
		commit = strings.TrimSpace(string(out))
	}
	a.output("status")
	a.save("frames", agenttest.Frames("s", "init\nstarted b1 is_backgrounded=true"))
	a.launch("run", "--label", "pr=7", "--", "sh", "-c", "cat frames; exit 5 # the prompt").finish()

	task := a.awaitTask("--status", "ended")
	run := printed[[]tasklog.Run](a, "runs")[0]
	host, _ := os.Hostname()
	folder, _ := filepath.EvalSymlinks(a.dir)
	saysWhere := run.Labels["pr"] == "7" && run.Host == host && run.Folder == folder && run.Commit == commit && run.Input == "sh"
	saysHow := run.Status == tasklog.RunClosed && run.ExitCode != nil && *run.ExitCode == 5
	if !saysWhere || !saysHow || task.EndCause != tasklog.EndRunClosed {
		t.Errorf("the run is %+v, and its task ended by %s", run, task.EndCause)
	}
	if events := a.output("replay", run.ID, "--json"); strings.Contains(string(events), "the prompt") {
		t.Errorf("the arguments were stored: %s", events)
	}
}

// The test plays both the agent and its host, which is the program that started `tasklog run`. The agent's
// input is copied to the file "hears", and its output comes from the named pipe "says".
func TestRunRelaysRequestsBetweenItsHostsLines(t *testing.T) {
	a := newAccount(t)
	if err := syscall.Mkfifo(filepath.Join(a.dir, "says"), 0o600); err != nil {
		t.Fatal(err)
	}
	a.save("hears", "")
	host := a.launch("run", "--", "sh", "-c", "cat says & cat >>hears; echo closed >>hears; wait", "agent", "--input-format", "stream-json")
	says, err := os.OpenFile(filepath.Join(a.dir, "says"), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer says.Close()
	agent := agenttest.Agent{Session: "s"}
	var said string // what the host must receive
	say := func(script string) {
		frames := agent.Frames(script)
		_, _ = says.WriteString(frames)
		said += frames
	}
	// heard waits for the nth line of the agent's input, counted from 1, and returns it.
	heard := func(n int) string {
		var lines []string
		logtest.Until(t, "the agent has the line", func() bool {
			text, _ := os.ReadFile(filepath.Join(a.dir, "hears"))
			lines = strings.Split(string(text), "\n")
			return len(lines) > n
		})
		return lines[n-1]
	}
	// answer checks that the nth line is a request, and replies to it. The host must not see that reply.
	answer := func(n int, want, reply string) {
		request := wire.Split([]byte(heard(n)))
		if request.Text("type") != "control_request" || request.Raw("request") != want {
			t.Fatalf("the agent was sent %s, want %s", request.JSON(), want)
		}
		_, _ = says.WriteString(`{"type":"control_response","response":{"request_id":` + request.Raw("request_id") + `,` + reply + "}}\n")
	}

	say("init\nstarted b1\nstarted b2")
	if task := a.awaitTask("--text", "b2"); !task.CanStop {
		t.Fatal("the view does not say can_stop")
	}
	host.send("from the host\n")
	heard(1)
	command := a.launch("background", "--wait=1m", "b1")
	answer(2, `{"subtype":"background_tasks","tool_use_id":"call-b1"}`, `"subtype":"success","response":{"backgrounded":true}`)
	say("updated b1 is_backgrounded=true")
	command.expect("b1 is in the background")

	// An acknowledgement changes nothing. The host's own replies pass.
	command = a.launch("stop", "--wait=0s", "b1")
	heard(3)
	say(`{"type":"control_response","response":{"subtype":"success","request_id":"req_1"}}`)
	answer(3, `{"subtype":"stop_task","task_id":"b1"}`, `"subtype":"success"`)
	command.expect("b1 was asked to stop, and has not reported it yet")
	if task := printed[tasklog.Task](a, "show", "b1"); task.Status != tasklog.StatusRunning || task.StopRequestedAt.IsZero() {
		t.Errorf("after the request, the task is %+v", task)
	}
	say("notification b1 status=stopped")
	a.awaitTask("--status", "stopped")

	// Once the host has closed the input, no request can get through, and the view says so.
	host.input.Close()
	heard(4)
	say("progress b2")
	logtest.Until(t, "can_stop is withdrawn", func() bool { return !printed[tasklog.Task](a, "show", "b2").CanStop })
	command = a.launch("stop", "b2")
	if _, exit := command.finish(); exit.Code != exitFailure || !strings.Contains(command.errors.String(), "while its input is open") {
		t.Errorf("stop ended with %v: %s", exit, &command.errors)
	}

	says.Close()
	if output, exit := host.finish(); output != said || exit.Code != 0 || heard(1) != "from the host" {
		t.Errorf("the host got (exit %v)\n%swant\n%s", exit, output, said)
	}
}
