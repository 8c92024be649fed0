package codex_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The lines in these tests are constructed, in the shapes of recorded ones.

// rollout returns a root thread's rollout. Each line is in the notation of package agenttest, without its verb.
func rollout(lines ...string) string {
	return agenttest.Frames("s", "codex session_meta id=s\ncodex "+strings.Join(lines, "\ncodex "))
}

const (
	step     = "token_count"
	listed   = "world_state state.command_sessions.sessions.7.status=Running"
	unlisted = "world_state state.command_sessions.sessions.7=null"
	launch   = "function_call call_id=c name=exec_command arguments.cmd=make"
	receipt  = `function_call_output call_id=c output="Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n"`
	poll     = "function_call call_id=p name=write_stdin arguments.session_id=7"
	item     = `CommandExecution process_id="7" command=["/bin/bash","-lc","make"] `

	spawned   = "SubAgentActivity kind=started agent_thread_id=kid agent_path=/root/kid"
	completed = "SubAgentActivity kind=completed agent_thread_id=kid id=subagent-completed-t1"
	followUp  = "function_call call_id=f name=followup_task\ncodex SubAgentActivity kind=interacted id=f agent_thread_id=kid"
	spawnedV1 = `CollabAgentToolCall tool=spawn_agent receiver_thread_ids=["kid"] prompt="\nLook\nclosely" agents_states.kid=pending_init`
)

func script(text string) string { return "custom_tool_call name=exec input=" + wire.Quote(text) }

func finalAnswer(payload string) string {
	return "agent_message author=/root/kid text=" + wire.Quote("Message Type: FINAL_ANSWER\nPayload:\n"+payload)
}

func notification(before, status string) string {
	return "message role=user text=" + wire.Quote(before+`<subagent_notification>{"agent_path":"kid","status":`+status+`}</subagent_notification>`)
}

var cases = map[string]struct {
	lines []string
	want  []string
}{
	"a process id is used again": {
		[]string{listed, item + "exit_code=2", step, unlisted, step, listed, item + "exit_code=0"}, []string{"make failed 2 completed 0"},
	},
	"the inventory is stale":     {[]string{step, item + "exit_code=2 started=1", listed, step}, []string{"make failed 2"}},
	"the receipt is stale":       {[]string{launch, item + "exit_code=2", receipt, step}, []string{"make failed 2"}},
	"it ends as it yields":       {[]string{item + "exit_code=0", step, strings.Replace(listed, "Running", "Exited", 1)}, []string{"make completed 0"}},
	"it ends within its step":    {[]string{step, item + "exit_code=1 started=2", step, step, unlisted}, nil},
	"a whole inventory lacks it": {[]string{listed, "world_state full=true state.command_sessions.sessions={}"}, []string{"ended dropped"}},
	"the inventory is cut short": {
		[]string{listed, "world_state full=true state.command_sessions.sessions={} state.command_sessions.omitted=1"}, []string{"running"},
	},
	"a poll comes before the item": {
		[]string{launch, receipt, step, poll, `function_call_output call_id=p output="Process exited with code 3\nOutput:\n"`, item + "exit_code=3 started=2"},
		[]string{"make failed 3"},
	},
	"output quotes a header": {
		[]string{launch, `function_call_output call_id=c output="Process exited with code 0\nOutput:\nProcess running with session ID 7\n"`}, nil,
	},
	"another tool prints a header": {[]string{"function_call call_id=c name=lookup", receipt}, nil},
	"a script names its command":   {[]string{script("await tools.exec_command({cmd: 'npm start', tty: true})"), step, listed}, []string{"npm start running"}},
	"a script builds its command":  {[]string{script(`await tools.exec_command({cmd: "npm " + goal})`), step, listed}, []string{"running"}},
	"a script runs two commands": {
		[]string{script(`tools.exec_command({cmd: "a"}); tools.exec_command({cmd: "b"})`), step, listed}, []string{"running"},
	},

	"a result reads like an error":    {[]string{spawned, completed, finalAnswer("Agent errored: is what it printed")}, []string{"kid completed"}},
	"a notice comes after more input": {[]string{spawned, completed, followUp, finalAnswer("Fine")}, []string{"kid completed running"}},
	"a follow-up fails":               {[]string{spawned, completed, finalAnswer("Fine"), followUp, finalAnswer("Agent errored: no")}, []string{"kid completed failed"}},
	"input joins a turn":              {[]string{spawned, followUp}, []string{"kid running"}},
	"a thread is not its child":       {[]string{followUp, completed, finalAnswer("Fine")}, nil},
	"a person quotes a notice":        {[]string{spawnedV1, notification("What is ", `"shutdown"`)}, []string{"Look running"}},
	"input finds a child finished": {
		[]string{spawnedV1, `CollabAgentToolCall tool=send_input receiver_thread_ids=["kid"] agents_states.kid.errored=no`, notification("", `{"errored":"no"}`)},
		[]string{"Look failed running"},
	},
	"a late wait hides a failure": {
		[]string{spawnedV1, notification("", `{"errored":"no"}`), `CollabAgentToolCall tool=wait receiver_thread_ids=["kid"] agents_states.kid.completed=null`},
		[]string{"Look failed"},
	},
}

func TestConstructedRollouts(t *testing.T) {
	for name, c := range cases {
		got := foldEvents(decode(t, ingest.Options{KeepOpen: true}, rollout(c.lines...)))
		if diff := cmp.Diff(c.want, got.outcomes()); diff != "" || got.notUnderstood() > 0 {
			t.Errorf("%s, with %d frames not understood (-want +got):\n%s", name, got.notUnderstood(), diff)
		}
	}
}

func TestUnknownLinesAreKeptWithoutTheirText(t *testing.T) {
	for _, line := range []string{
		"SubAgentActivity kind=paused agent_thread_id=kid note=secret",
		"SubAgentMoved agent_thread_id=kid note=secret",
		`CollabAgentToolCall tool=lend_agent receiver_thread_ids=["kid"] note=secret`,
		notification("", `"on_leave"`),
		`CommandPaused process_id="7" note=secret`,
	} {
		events := decode(t, ingest.Options{KeepOpen: true}, rollout(spawned, listed, line))
		got := foldEvents(events)
		last := string(events[len(events)-1].Data)
		if got.notUnderstood() != 1 || strings.Contains(last, "secret") || !cmp.Equal(got.outcomes(), []string{"kid running", "running"}) {
			t.Errorf("%s is stored as %s, counts %d times, and gives %q", line, last, got.notUnderstood(), got.outcomes())
		}
	}
}

func TestOtherOutputsAreRefusedWithAdvice(t *testing.T) {
	_, headless, _ := strings.Cut(rollouts(t, "0.177.3-code-bg-left-running")[0], "\n")
	for input, want := range map[string]string{
		`{"type":"thread.started","thread_id":"t"}`:           "~/.codex/sessions",
		`{"type":"item.completed","item":{"id":"item_0"}}`:    "~/.codex/sessions",
		`{"method":"turn/started","params":{"threadId":"t"}}`: "`codex app-server`",
		headless: "lacks its first line",
	} {
		var last error
		for _, err := range ingest.Decode(strings.NewReader(input), ingest.Options{}) {
			last = err
		}
		if last == nil || !strings.Contains(last.Error(), want) {
			t.Errorf("%.60s gives the error %v", input, last)
		}
	}
}

// FuzzRollout puts any lines into the middle of a rollout. Whatever they are, the frames are valid, no
// earlier task is lost, and no task outlives the close.
func FuzzRollout(f *testing.F) {
	for _, c := range cases {
		f.Add(rollout(c.lines...))
	}
	f.Add(agenttest.Frames("s", "codex session_meta id=z parent=s forked_from_id=s\ncodex task_started turn_id=t\ncodex task_complete error={}"))
	start := rollout(spawned, spawnedV1, listed, launch, poll)
	f.Fuzz(func(t *testing.T, lines string) {
		text := start + lines + "\n"
		events := decode(t, ingest.Options{}, text)
		for _, event := range events {
			if !json.Valid(event.Data) {
				t.Errorf("a frame is not JSON: %s", event.Data)
			}
		}
		views := foldEvents(events)
		if len(views.tasks) < 2 {
			t.Errorf("earlier tasks were lost: %q", views.outcomes())
		}
		for _, task := range views.tasks {
			if !task.Finished {
				t.Errorf("%s outlives its runs", task.TaskID)
			}
		}
	})
}
