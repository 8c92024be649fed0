package disk_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// The recording has three subagents. The rows and the process files after the first prompt are constructed.
func TestAWaitIsInferredFromTheProcessFile(t *testing.T) {
	const (
		suite  = "a181f7e0064570120" // in a slow command since 27.476
		writer = "a0c9316a0b039938d" // called a tool at 29.423
		review = "a2a442241d0b74e48" // has called none
	)
	p := newPlayer(t, "permission")
	if err := os.CopyFS(filepath.Dir(p.path), os.DirFS(filepath.Dir(p.source))); err != nil {
		t.Fatal(err)
	}
	at := func(seconds float64) time.Time {
		return time.Date(2026, 12, 26, 9, 23, 0, 0, time.UTC).Add(time.Duration(seconds*1000) * time.Millisecond)
	}
	processFile := filepath.Join(p.config, fmt.Sprintf("sessions/%d.json", os.Getpid()))
	p.append(processFile, nil)
	setStatus := func(status string, seconds float64) {
		content := fmt.Appendf(nil, `{"sessionId":%q,"status":%q,"waitingFor":"permission prompt","statusUpdatedAt":%d}`, p.id, status, at(seconds).UnixMilli())
		if err := os.WriteFile(processFile, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	addRow := func(agent, kind, block string, seconds float64) {
		path := p.path
		if agent != "" {
			path = filepath.Join(strings.TrimSuffix(p.path, ".jsonl"), "subagents/agent-"+agent+".jsonl")
		}
		p.append(path, fmt.Appendf(nil, `{"type":%q,"sessionId":%q,"agentId":%q,"timestamp":%q,"message":{"content":[%s]}}`+"\n",
			kind, p.id, agent, at(seconds).Format(time.RFC3339Nano), block))
	}
	call := func(agent, tool string, seconds float64) {
		addRow(agent, "assistant", `{"type":"tool_use","id":"c","name":"`+tool+`","input":{}}`, seconds)
	}
	answer := func(agent string, seconds float64) {
		addRow(agent, "user", `{"type":"tool_result","tool_use_id":"c","content":"ok"}`, seconds)
	}
	// expect waits for the activities of the suite, the writer and the review, and checks that their statuses agree.
	expect := func(want string) {
		t.Helper()
		logtest.Until(t, want, func() bool {
			var got []string
			for _, title := range []string{"Suite runner", "Config writer", "Parser review"} {
				task := byTitle(p.log, title)
				if (task.Status == tasklog.StatusWaiting) != strings.HasPrefix(task.Activity, "Waiting") {
					t.Fatalf("%s is %s, with the activity %q", title, task.Status, task.Activity)
				}
				got = append(got, task.Activity)
			}
			return strings.Join(got, "|") == want
		})
	}

	setStatus("waiting", 29.475)
	_, stop := p.follow()
	expect("Running Run every test|Waiting for permission to use Write (inferred)|")

	// Another's later call does not take the prompt over, and a restart changes nothing.
	stop()
	call(review, "Edit", 35)
	p.follow()
	expect("Running Run every test|Waiting for permission to use Write (inferred)|Edit")

	// The process still waits after the answer, so that call was next in the queue.
	answer(writer, 40)
	expect("Running Run every test|Write|Waiting for permission to use Edit (inferred)")
	call(writer, "Read", 41)
	expect("Running Run every test|Read|Waiting for permission to use Edit (inferred)")

	// Only the process file shows that a slow call was allowed. The time of the wait is no silence.
	answeredAt := time.Now()
	setStatus("busy", 45)
	expect("Running Run every test|Read|Edit")
	silent := must(protocol.List.CallRetrying(t.Context(), p.log.JS.Conn(), protocol.ListRequest{
		Filter: tasklog.Filter{SilentSince: answeredAt.Add(-time.Second), Text: review},
	}))
	if len(silent.Tasks) != 0 {
		t.Errorf("the review has been silent since %v", silent.Tasks[0].LastEventAt)
	}

	// A prompt that follows two calls could be for either, until one of them returns.
	answer(writer, 50)
	answer(suite, 50)
	call("", "Bash", 59.9)
	setStatus("waiting", 60)
	call(suite, "Grep", 59.8)
	expect("Grep|Read|Edit")
	answer("", 61)
	expect("Waiting for permission to use Grep (inferred)|Read|Edit")
}
