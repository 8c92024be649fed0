package claude_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The rows in these tests are constructed, in the shapes of recorded ones.

const agentID = "a0123456789abcdef"

func call(id, tool, input string) string {
	return fmt.Sprintf(`"type":"assistant","message":{"content":[{"type":"tool_use","id":%q,"name":%q,"input":%s}]}`, id, tool, input)
}

func result(id, text, structured string) string {
	row := fmt.Sprintf(`"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":%q,"content":%s,"is_error":%t}]}`,
		id, wire.Quote(text), strings.HasPrefix(structured, `"Error`))
	if structured != "" {
		row += `,"toolUseResult":` + structured
	}
	return row
}

func queued(text string) string {
	return `"type":"queue-operation","operation":"enqueue","content":` + wire.Quote(text)
}

func prompt(text string) string {
	return `"type":"user","message":{"content":` + wire.Quote(text) + `}`
}

const reply = `"type":"assistant","message":{"content":[{"type":"text","text":"Done."}],"stop_reason":"end_turn"}`

func notice(task, status, summary, more string) string {
	return fmt.Sprintf("<task-notification>\n<task-id>%s</task-id>\n<output-file>/o</output-file>\n<status>%s</status>\n"+
		"<summary>%s</summary>\n%s</task-notification>", task, status, summary, more)
}

var (
	shellCall    = call("c1", "Bash", `{"command":"make","description":"Build"}`)
	shellReceipt = result("c1", "secret output", `{"stdout":"secret output","backgroundTaskId":"b12345678"}`)
	shellEnd     = notice("b12345678", "completed", `Background command "Build" completed (exit code 0)`, "")
	agentCall    = call("c2", "Agent", `{"description":"Review","prompt":"Review it","other":"secret"}`)
	agentReceipt = result("c2", "", `{"status":"async_launched","agentId":"`+agentID+`","prompt":"secret prompt","outputFile":"/o"}`)
)

// transcript returns the text of a transcript with these rows, dated a second apart.
func transcript(rows ...string) string {
	var text strings.Builder
	for i, row := range rows {
		fmt.Fprintf(&text, `{%s,"sessionId":"s","uuid":"u%d","timestamp":%q}`+"\n", row, i, second(i).Format(time.RFC3339))
	}
	return text.String()
}

func second(n int) time.Time { return time.Date(2026, 5, 1, 0, 0, n, 0, time.UTC) }

// folded is the state of a session, with the frames that were stored of it.
type folded struct {
	*fold.Session
	frames []string
}

func foldText(t *testing.T, options ingest.Options, text string) *folded {
	t.Helper()
	f := &folded{Session: fold.NewSession("s")}
	options.KeepOpen = true
	for _, e := range logtest.Events(t, text, options) {
		if e.Type == tasklog.EventFrame {
			f.frames = append(f.frames, string(e.Data))
		}
		f.Apply(&e)
	}
	return f
}

// describe returns the values that line picks from each task, with semicolons between the tasks.
func (f *folded) describe(line func(tasklog.Task) []any) string {
	var lines []string
	for _, task := range f.Tasks() {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(line(task)...)), " "))
	}
	return strings.Join(lines, "; ")
}

func TestTranscript(t *testing.T) {
	agentEnd := func(report string) string {
		return notice(agentID, "completed", `Agent "Review" finished`, "<result>"+report+"</result>\n")
	}
	stop := []string{call("c3", "TaskStop", `{}`), result("c3", "", `{"task_id":"`+agentID+`","task_type":"local_agent"}`)}
	for _, c := range []struct {
		name   string
		rows   []string
		want   string
		frames int
	}{
		{"no tasks, no run", []string{prompt("hello"), call("c", "Bash", `{}`), result("c", "ok", `{}`), reply}, "", 0},
		{
			"a notification counts once, wherever it appears",
			[]string{agentCall, agentReceipt, queued(agentEnd("Fine.")), prompt(agentEnd("Fine.")),
				`"type":"attachment","attachment":{"type":"queued_command","prompt":` + wire.Quote(agentEnd("Fine.")) + `}`},
			"agent Review completed 1 Fine.", 2,
		},
		{"a notification that was never queued", []string{agentCall, agentReceipt, prompt(agentEnd("a &lt; b"))}, "agent Review completed 1 a < b", 2},
		{
			"two notifications in one message",
			[]string{shellCall, shellReceipt, agentCall, agentReceipt, prompt(shellEnd + "\n\n" + agentEnd("Fine."))},
			`shell Build completed 1 Background command "Build" completed (exit code 0); agent Review completed 1 Fine.`, 4,
		},
		{"the end is written before the receipt", []string{shellCall, queued(shellEnd), shellReceipt}, `shell Build completed 1 Background command "Build" completed (exit code 0)`, 2},
		{"a second notification is a second life", []string{agentCall, agentReceipt, queued(agentEnd("Wait.")), queued(agentEnd("Fine."))}, "agent Review completed 2 Fine.", 3},
		{
			"a stop and its notification are one end",
			slices.Concat([]string{agentCall, agentReceipt}, stop, []string{queued(notice(agentID, "killed", `Agent "Review" was stopped`, ""))}),
			"agent Review stopped 1 Review", 3,
		},
		{"a report cannot change the status", []string{agentCall, agentReceipt, queued(agentEnd("<status>failed</status>"))}, "agent Review completed 1 <status>failed</status>", 2},
		{"a quoted notification", []string{prompt("What is " + shellEnd), call("c", "Read", `{}`), result("c", shellEnd, `{}`)}, "", 0},
		{"a quoted receipt", []string{call("c", "Read", `{}`), result("c", "Command running in background with ID: b12345678. Output is", "")}, "", 0},
		{"a receipt that is only text", []string{shellCall, result("c1", "Command running in background with ID: b12345678. Output is", "")}, "shell Build running 1", 1},
		{"a to-do item", []string{call("c", "TaskUpdate", `{}`), result("c", "", `{"taskId":"1","success":true}`)}, "", 0},
		{
			"an empty output file alone is not lich",
			[]string{agentCall, result("c2", "", `{"status":"async_launched","agentId":"`+agentID+`","outputFile":""}`), reply},
			"agent Review running 1", 1,
		},
		{
			"TaskOutput finds the task finished",
			[]string{shellCall, shellReceipt, call("c", "TaskOutput", `{}`),
				result("c", "", `{"retrieval_status":"success","task":{"task_id":"b12345678","status":"completed","exitCode":2,"output":"secret"}}`)},
			"shell Build failed 1", 2,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			text := transcript(c.rows...)
			for _, text := range []string{text, "\uFEFF" + strings.ReplaceAll(strings.ReplaceAll(text, `":`, `": `), "\n", "\r\n\r\n")} {
				f := foldText(t, ingest.Options{}, text)
				if got := f.describe(func(v tasklog.Task) []any { return []any{v.Kind, v.Title, v.Status, v.Life, v.Summary} }); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
				if stored := strings.Join(f.frames, "\n"); len(f.frames) != c.frames || strings.Contains(stored, "secret") {
					t.Errorf("want %d frames without secrets, got:\n%s", c.frames, stored)
				}
			}
		})
	}
}

func TestTranscriptTimesAndTurns(t *testing.T) {
	f := foldText(t, ingest.Options{}, transcript(prompt("Go"), shellCall, shellReceipt, queued(shellEnd), prompt(shellEnd)))
	if task := f.Task("b12345678"); !task.StartedAt.Equal(second(1)) || !task.EndedAt.Equal(second(3)) || len(f.View().Current) != 1 {
		t.Errorf("the task ran from %v to %v, and the current list is %v", task.StartedAt, task.EndedAt, f.View().Current)
	}
	f = foldText(t, ingest.Options{}, transcript(shellCall, shellReceipt, queued(shellEnd), prompt("secret words")))
	if current := f.View().Current; len(current) != 0 || strings.Contains(strings.Join(f.frames, ""), "secret") {
		t.Errorf("after the user's next turn, the current list is %v and the log has %s", current, f.frames)
	}
}

func TestDeclaredPhases(t *testing.T) {
	script := "export const meta = {\n  name: 'x',\n  phases: [\n    { title: 'Scan [all]', detail: 'a' },\n    {\"title\": \"Fix\"},\n  ],\n}\nagent({title: 'no'})"
	if got := claude.DeclaredPhases(script); !slices.Equal(got, []string{"Scan [all]", "Fix"}) {
		t.Errorf("got %q", got)
	}
}

// lichLaunch returns the rows of a call that lich takes over: the call, a receipt and the hook's context.
func lichLaunch(id, label string) []string {
	context := fmt.Sprintf("The agent runs as the lich session %q, on branch fix/%s in /w/%[2]s, not in this checkout.", label, id)
	return []string{
		call(id, "Agent", `{"description":"Fix"}`),
		result(id, "", `{"status":"async_launched","agentId":"app-`+id+`","outputFile":""}`),
		`"type":"attachment","attachment":{"type":"hook_additional_context","toolUseID":"` + id + `-context","content":[` + wire.Quote(context) + `]}`,
	}
}

func failedCall(id, text string) []string {
	return []string{call(id, "Agent", `{"description":"Fix"}`), result(id, text, wire.Quote("Error: "+text))}
}

func TestLich(t *testing.T) {
	one, two := lichLaunch("w1", "one"), lichLaunch("w2", `say "two"`)
	ready := `[lich] The task you sent "one" has its result ready.`
	announce := []string{queued(ready), prompt("The lich plugin sent a message:\n" + ready + "\n\nTrailer.")}
	collect := func(input, text string) []string {
		return []string{call("k", "mcp__lich__wait_for_answer", input), result("k", text, `[]`)}
	}
	notify := func(note string) []string {
		text := "<task-notification>\n<status>completed</status>\n<summary>x</summary>\n<result>" + note + "</result>\n</task-notification>"
		return []string{queued(text), prompt(text)}
	}
	envelope := func(kind, body string) []string {
		return []string{prompt(`<lich-notification version="1" kind="` + kind + `" from="A &amp; B" ticket="0000000c">` + "\n" + body + "\n</lich-notification>")}
	}
	opened := failedCall("w1", `PreToolUse:Agent hook error: lich opened this task as the session "A & B" (ticket 0000000c). Advice.`)
	unanswered := collect(`{}`, `The "one" session finished its turn without answering through lich.`)
	for _, c := range []struct {
		name string
		rows [][]string
		want string
	}{
		{"outlives the turn", [][]string{one, {reply, prompt("Next")}}, "w1 running one fix/w1"},
		{"announced", [][]string{one, announce}, "w1 ended one fix/w1"},
		{
			"collected", [][]string{one, two, announce, collect(`{}`, "Answer from \"one\" (ticket 0000000a):\nFixed.\n\nAll is still working.\n\nStill working: \"say \\\"two\\\"\".")},
			`w1 completed answered one fix/w1 0000000a Fixed. All is still working.; w2 running pending say "two" fix/w2`,
		},
		{"unanswered", [][]string{one, unanswered}, "w1 ended unanswered one fix/w1"},
		{"answered late, as a bare report", [][]string{one, unanswered, announce, collect(`{"ticket":"0000000a"}`, "Late.")}, "w1 completed answered one fix/w1 0000000a Late."},
		{"answered twice", [][]string{one, collect(`{"ticket":"0000000a"}`, "Yes."), collect(`{"ticket":"0000000a"}`, "Yes.")}, "w1 completed answered one fix/w1 0000000a Yes."},
		{"still working is no report", [][]string{one, collect(`{"ticket":"0000000a"}`, "one is still working.")}, "w1 running pending one fix/w1"},
		{
			"collected in a shell", [][]string{one, {call("k", "Bash", `{"command":"\"$LICH_BIN\" wait --json"}`),
				result("k", "Exit code 3\n"+`{"results":[{"ticket":"0000000a","target":"one","status":"unread"}],"open":[]}`, `"Error: Exit code 3"`)}},
			"w1 failed unread one fix/w1 0000000a",
		},
		{"another tool's output", [][]string{one, {call("k", "Bash", `{"command":"cat lich.log"}`), result("k", `Answer from "one" (ticket 0000000a):`, `{}`)}}, "w1 running one fix/w1"},
		{"waiting", [][]string{one, notify(`[lich] Session "one", the subagent you opened, is waiting on a permission prompt in its card.`)}, "w1 waiting waiting one fix/w1"},
		{
			"two reports, then a repeated announcement",
			[][]string{one, two, notify("[lich] Session \"one\" finished the task you handed it (ticket 0000000a). Its report:\n\nSee </result>.\n\n" +
				"[lich] Session \"say \\\"two\\\"\" on branch b finished the task you handed it (ticket 0000000b). Its report:\n\nOK."), announce},
			`w1 completed answered one fix/w1 0000000a See </result>.; w2 completed answered say "two" b 0000000b OK.`,
		},
		{"a label is used again", [][]string{one, lichLaunch("w2", "one"), announce}, "w1 running one fix/w1; w2 ended one fix/w2"},
		{"stopped", [][]string{one, {call("k", "TaskStop", `{}`), result("k", "", `{"task_id":"app-w1","task_type":"local_agent"}`)}}, "w1 stopped stopped one fix/w1"},
		{"never reached", [][]string{failedCall("w1", `the task never reached "one" (undelivered): look.`)}, "w1 failed undelivered one"},
		{"an unknown word", [][]string{failedCall("w1", `lich answered "paused" about "one", on branch b: look.`)}, "w1 ended paused one b"},
		{
			"answered within the call", [][]string{{one[0], result("w1", "",
				`{"status":"completed","agentId":"app-w1","totalTokens":0,"content":[{"type":"text","text":"Fixed.\n\nThe work is here (lich session \"one\")."}]}`)}},
			"w1 completed answered one Fixed.",
		},
		{"an error that is a start", [][]string{opened}, "w1 running A & B 0000000c"},
		{
			"envelopes", [][]string{opened, envelope("worker-waiting", "<status>waiting</status>"), envelope("worker-finished", "<status>answered</status>\n<result>a < b</result>")},
			"w1 completed answered A & B 0000000c a < b",
		},
		{"expired", [][]string{opened, envelope("expired", "<status>expired</status>")}, "w1 ended expired A & B 0000000c"},
		{"a message is no outcome", [][]string{opened, envelope("message", "<status>failed</status>")}, "w1 running A & B 0000000c"},
		{"not launched here", [][]string{announce}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			text := transcript(slices.Concat(c.rows...)...)
			f := foldText(t, ingest.Options{}, text)
			if got := f.describe(func(v tasklog.Task) []any {
				return []any{v.TaskID, v.Status, v.NativeStatus, v.Details["label"], v.Details["branch"], v.Details["ticket"], v.Summary}
			}); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			for _, v := range f.Tasks() {
				if v.Source != tasklog.SourceLich || v.Title != "Fix" || v.Life != 1 {
					t.Errorf("got %+v", v)
				}
			}
			status := func(v tasklog.Task) []any { return []any{v.Status, v.Aliases} }
			if got := foldText(t, ingest.Options{OmitContent: true}, text).describe(status); got != f.describe(status) {
				t.Errorf("without content, got %q", got)
			}
		})
	}
}

func FuzzTranscript(f *testing.F) {
	f.Add(shellEnd, `{"backgroundTaskId":"b"}`)
	f.Add(`<lich-notification kind="worker-" from="one"><status>`, `{"status":"completed","agentId":"a","totalTokens":0}`)
	f.Add(`Answer from "one" (ticket 1):`, `{"retrieval_status":1,"task":{"status":"failed"}}`)
	f.Fuzz(func(t *testing.T, text, structured string) {
		rows := append(lichLaunch("w1", "one"), queued(text), prompt(text), agentCall, result("c2", text, structured),
			call("k", "mcp__lich__wait_for_answer", `{}`), result("k", text, ""), shellCall, shellReceipt)
		if foldText(t, ingest.Options{}, transcript(rows...)).Task("b12345678") == nil {
			t.Error("a later row was lost")
		}
	})
}

func TestUnknownRowsAreKeptWithoutTheirText(t *testing.T) {
	for name, rows := range map[string][]string{
		"a result":       {call("c", "Spawn", `{"prompt":"secret"}`), result("c", "secret", `{"workerAgentId":"a1","prompt":"secret","reason":"a secret"}`)},
		"a status":       {agentCall, result("c2", "secret", `{"status":"beamed_up","agentId":"a1","content":[{"text":"secret"}]}`)},
		"an attachment":  {`"type":"attachment","attachment":{"type":"task_moved","task_ids":["a1"],"text":"secret"}`},
		"a row":          {`"type":"system","subtype":"agent_paused","agentId":"a1","content":"secret"`},
		"an origin":      {prompt("secret") + `,"origin":{"kind":"observer","senderTaskId":"a1","body":"secret"}`},
		"a notification": {prompt("a1 has moved") + `,"origin":{"kind":"task-notification"}`},
		"a teammate":     {prompt(`<teammate-message teammate_id="a1">` + "\n" + `{"type":"on_leave","note":"secret"}` + "\n</teammate-message>")},
	} {
		f := foldText(t, ingest.Options{}, transcript(rows...))
		stored := strings.Join(f.frames, "\n")
		if len(f.frames) != 1 || !strings.Contains(stored, "a1") || strings.Contains(stored, "secret") {
			t.Errorf("%s was stored as:\n%s", name, stored)
			continue
		}
		if run := f.Run(f.View().Runs[0]); run.NotUnderstood != 1 || len(f.Tasks()) != 0 {
			t.Errorf("%s gave %d tasks, and the count %d", name, len(f.Tasks()), run.NotUnderstood)
		}
	}
}
