package opencode_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// v2 makes a stream of lines "type session call members", one second apart. A dash stands for no call.
func v2(script string) string {
	var out strings.Builder
	for i, line := range strings.Split(strings.TrimSpace(script), "\n") {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 4)
		frameType, session, call, members := fields[0], fields[1], fields[2], fields[3:]
		data := fmt.Sprintf(`"sessionID":%q`, session)
		if call != "-" {
			data += fmt.Sprintf(`,"assistantMessageID":"m","id":%q`, call)
		}
		data = strings.Join(append(members, data), ",")
		fmt.Fprintf(&out, `data: {"id":"evt_%d","created":%d,"type":%q,"data":{%s}}`+"\n\n", i, 1_800_000_000_000+1000*i, frameType, data)
	}
	return out.String()
}

const backgroundAgent = `
	session.tool.input.started root c1 "name":"subagent"
	session.tool.called root c1 "input":{"description":"Look","background":true}
	session.tool.success root c1 "metadata":{"sessionID":"kid","status":"running"}`

const agentNotice = `
	session.inbox.enqueued root - "inboxID":"n","item":{"type":"synthetic","payload":{"metadata":{"source":"subagent","childID":"kid","state":"completed"}}}`

func TestSequencesThatNoRecordingHas(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"a subagent waits until the last of its requests is answered": {backgroundAgent + `
			session.tool.input.started kid c2 "name":"edit"
			session.tool.called kid c2 "input":{}
			permission.asked kid - "id":"p1","source":{"messageID":"m","id":"c2"}
			permission.asked kid - "id":"p2"
			permission.replied kid - "requestID":"p1"
			permission.replied kid - "requestID":"p2"`, `
			00:01.0 kid agent running background=00:01.0
			00:04.0 m-c2 tool running parent=kid
			00:05.0 kid agent waiting background=00:01.0
			00:05.0 m-c2 tool waiting parent=kid
			00:07.0 m-c2 tool running parent=kid
			00:08.0 kid agent running background=00:01.0`},
		"a question waits until it is rejected": {backgroundAgent + `
			question.asked kid - "id":"q1"
			question.rejected kid - "requestID":"q1"`, `
			00:01.0 kid agent running background=00:01.0
			00:03.0 kid agent waiting background=00:01.0
			00:04.0 kid agent running background=00:01.0`},
		"a call that ends unanswered ends the wait": {backgroundAgent + `
			session.tool.input.started kid c2 "name":"question"
			form.created kid - "form":{"id":"f","sessionID":"kid","metadata":{"tool":{"messageID":"m","id":"c2"}}}
			session.tool.failed kid c2 "error":{"type":"aborted"}`, `
			00:01.0 kid agent running background=00:01.0
			00:04.0 kid agent waiting background=00:01.0
			00:04.0 m-c2 tool waiting
			00:05.0 kid agent running background=00:01.0
			00:05.0 m-c2 tool stopped parent=kid`},
		"an unknown word in a result is no success, and a notice replaces it": {`
			session.tool.input.started root c1 "name":"subagent"
			session.tool.called root c1 "input":{}
			session.tool.success root c1 "metadata":{"sessionID":"kid","status":"queued"}` + agentNotice, `
			00:01.0 kid agent running
			00:02.0 kid agent ended
			00:03.0 kid agent completed background=00:03.0 delivered=false`},
		"an answer after the end opens no life": {backgroundAgent + `
			permission.asked kid - "id":"p1"` + agentNotice + `
			permission.replied kid - "requestID":"p1"`, `
			00:01.0 kid agent running background=00:01.0
			00:03.0 kid agent waiting background=00:01.0
			00:04.0 kid agent completed background=00:01.0 delivered=false`},
		"a follow-up is no new life, and its failure no end": {backgroundAgent + `
			session.tool.input.started root c2 "name":"subagent"
			session.tool.called root c2 "input":{"sessionID":"kid"}
			session.tool.progress root c2 "metadata":{"sessionID":"kid","status":"running"}
			session.tool.failed root c2 "error":{"type":"aborted"}` + agentNotice, `
			00:01.0 kid agent running background=00:01.0
			00:07.0 kid agent completed background=00:01.0 delivered=false`},
		"an interrupted subagent is ended until it goes on": {backgroundAgent + `
			session.execution.interrupted kid - "reason":"shutdown"
			session.execution.started kid -`, `
			00:01.0 kid agent running background=00:01.0
			00:03.0 kid agent ended (dropped) background=00:01.0
			00:04.0 kid agent running background=00:01.0`},
		"a shell exits before its call names it": {`
			session.tool.input.started root c1 "name":"shell"
			session.tool.called root c1 "input":{"command":"false","background":true}
			shell.exited root - "id":"sh","status":"exited","exit":1
			session.tool.success root c1 "metadata":{"shellID":"sh","status":"running"}`, `
			00:01.0 m-c1 shell running background=00:01.0
			00:03.0 m-c1 shell failed background=00:01.0 exit=1`},
		"an exit without a code is no success": {`
			session.tool.progress root c1 "metadata":{"shellID":"sh"}
			shell.exited root - "id":"sh","status":"exited"
			session.tool.success root c1 "metadata":{"status":"completed","signal":"SIGKILL"}`, `
			00:00.0 m-c1 shell running
			00:01.0 m-c1 shell ended
			00:02.0 m-c1 shell stopped`},
		"a shell that is removed in the foreground is stopped": {`
			session.tool.progress root c1 "metadata":{"shellID":"sh"}
			session.tool.failed root c1 "error":{"type":"unknown","message":"Shell.NotFoundError"}`, `
			00:00.0 m-c1 shell running
			00:01.0 m-c1 shell stopped`},
		"a job id without a status is a yield": {`
			session.tool.input.started root c1 "name":"experimental_image_generate"
			session.tool.called root c1 "input":{}
			session.tool.success root c1 "metadata":{"jobID":"j"}`, `
			00:01.0 m-c1 tool running
			00:02.0 m-c1 tool running background=00:02.0`},
		"a shell that the user ran is no task": {`
			shell.exited root - "id":"sh","status":"exited","exit":0
			session.inbox.enqueued root - "inboxID":"n","item":{"type":"synthetic","payload":{"metadata":{"source":"shell","shellID":"sh","state":"completed"}}}`, ``},
	} {
		if diff := cmp.Diff(strings.Fields(c.want), strings.Fields(story(t, v2(c.script)))); diff != "" {
			t.Errorf("%s: %s\n%s", name, diff, story(t, v2(c.script)))
		}
	}
}

func TestPartsThatAreSentAgainAreNoTasks(t *testing.T) {
	const part = `{"id":"evt_1","type":"message.part.updated","properties":{"sessionID":"fork","time":%d,"part":{"type":"tool","tool":"task",` +
		`"callID":"c","messageID":"m","state":{"status":"completed","metadata":{"sessionId":"kid","background":true},"time":{"start":1,"end":1800000000000}}}}}`
	if got := story(t, fmt.Sprintf(part, 1_800_000_000_001)); !strings.Contains(got, "kid agent running") {
		t.Errorf("a fresh part gives %q", got)
	}
	if got := story(t, fmt.Sprintf(part, 1_800_003_600_000)); got != "" {
		t.Errorf("an old part gives %q", got)
	}
}

func TestLongOutputIsClipped(t *testing.T) {
	text := wire.Quote("<shell id=\"sh\">\nfirst" + strings.Repeat("é", 1<<20) + "last\n</shell>")
	f := foldAll(t, ingest.Options{}, v2(`session.inbox.enqueued root - "inboxID":"n","item":{"type":"synthetic","payload":{"text":`+text+
		`,"metadata":{"source":"shell","jobID":"sh","state":"completed"}}}`))
	if summary := f.Task("sh").Summary; f.stored.Len() > 10<<10 || !strings.HasPrefix(summary, "first") || !strings.HasSuffix(summary, "last") {
		t.Errorf("stored %d bytes, with the summary %.20q", f.stored.Len(), summary)
	}
}

func TestSelectorStaysSmallAndRemembersWhatIsLive(t *testing.T) {
	s := opencode.V2.NewSelector("")
	feed := func(script string) (kept int) {
		for line := range strings.SplitSeq(strings.TrimSpace(v2(script)), "\n\n") {
			kept += len(s.Select(wire.Split([]byte(line[len("data: "):]))).Keep)
		}
		return kept
	}
	heapAfter := func(from, to int) uint64 {
		for i := from; i < to; i++ {
			feed(fmt.Sprintf("session.tool.progress s%[1]d c%[1]d \"metadata\":{\"shellID\":\"sh%[1]d\"}\nsession.tool.success s%[1]d c%[1]d", i))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	feed(`session.tool.success root server "metadata":{"shellID":"dev","status":"running"}`)
	early := heapAfter(0, 8000)
	late := heapAfter(8000, 32000)
	if late > early*3/2 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
	kept := feed(`shell.exited - - "id":"dev","status":"killed"`)
	if kept != 1 || len(s.Live()) != 0 {
		t.Errorf("kept %d frames of the old shell's exit, and %v is live", kept, s.Live())
	}
}

// FuzzStream feeds any text to the selector and what that keeps to the fold, and reads each line
// as a stored frame and as an answer of the server too.
func FuzzStream(f *testing.F) {
	for _, name := range []string{"v2/bg-shell-cancelled", "v1/permission-rejected", "constructed/auto-yield-deferred-then-cancelled"} {
		// Short seeds keep each try quick.
		for lines := range slices.Chunk(strings.SplitAfter(recording(f, name), "\n\n"), 6) {
			f.Add(strings.Join(lines, ""))
		}
	}
	f.Add(v2(backgroundAgent + agentNotice))
	f.Add(`{"id":"evt_1","type":"tasklog.checked","data":{"sessionID":"s","taskID":"t","answered":true},"tasklog":{"status":"failed"}}`)
	f.Add(`{"id":"m","content":[{"type":"tool","id":"c","name":"shell","state":{"status":"running","input":{}},"time":{"ran":1}}],"parts":[{"type":"tool"}]}`)
	f.Fuzz(func(t *testing.T, input string) {
		first, second := foldAll(t, ingest.Options{}, input), foldAll(t, ingest.Options{}, input)
		if diff := cmp.Diff(first.Tasks(), second.Tasks()); diff != "" {
			t.Fatal(diff)
		}
		for _, p := range []*opencode.Protocol{opencode.V1, opencode.V2} {
			d := p.Dialect(nil)
			selector := d.NewSelector()
			for line := range strings.SplitSeq(input, "\n") {
				text := []byte(strings.TrimPrefix(line, "data: "))
				p.Head(text)
				frame, err := wire.Parse(text)
				if err != nil {
					continue
				}
				d.Read(nil, "task", frame)
				opencode.HistoryV1("s", frame)
				opencode.HistoryV2("s", frame)
				for _, kept := range selector.Select(frame).Keep {
					if !json.Valid([]byte(kept.Cut.JSON())) || d.Read(nil, kept.Task, kept.Cut).Unreadable {
						t.Fatalf("kept %s, which cannot be read", kept.Cut.JSON())
					}
				}
			}
		}
	})
}
