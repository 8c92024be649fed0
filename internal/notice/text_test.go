package notice

import (
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
)

func TestTheTextRepeatsNeitherTitleNorError(t *testing.T) {
	long := strings.Repeat("e", 300)
	for _, c := range []struct{ summary, failure, want string }{
		{`Background command "Say "hi"" failed with exit code 2`, "", ""},
		{`Background command "Say "hi"" completed (exit code 0)`, "", ""},
		{`MCP task k1 (demo/export) completed.`, "", ""},
		{`Say "hi"`, "", ""},
		{`Agent "Say "hi"" failed: No credit`, "No credit", "> No credit"},
		{`Dynamic workflow "Say "hi"" failed: No gate`, "", "> No gate"},
		{`Background command "Say "hi"" was stopped after its limit`, "", "> Background command was stopped after its limit"},
		{`I did "Say "hi"" twice`, "", `> I did "Say "hi"" twice`},
		{"No\ncredit", "No credit", "> No credit"},
		{"Half done. No credit", "No credit", "> Half done. No credit"},
		{"Half done.", "No credit", "> No credit\n> Half done."},
		{"Half done. " + long, long, "> " + long[:maxError] + "…\n> Half done.\nThe rest: tasklog show b1"},
	} {
		n := Notice{Task: tasklog.Task{TaskID: "b1", Source: tasklog.SourceClaudeCode, Title: `Say "hi"`, Summary: c.summary, Error: c.failure}}
		if _, got, _ := strings.Cut(n.endingText(time.Now()), "\n"); got != c.want {
			t.Errorf("%q with the error %q gave %q", c.summary, c.failure, got)
		}
	}
}

func TestAHeadlineHasTheProjectAndAnOldDate(t *testing.T) {
	at := time.Date(2026, 3, 1, 9, 30, 0, 0, time.Local)
	date := "2026-03-01 at 09:30 " + at.Format("MST")
	for _, c := range []struct {
		kind Kind
		age  time.Duration
		want string
	}{
		{Ended, time.Minute, "Task a1 failed in shop: Review"},
		{Ended, 48 * time.Hour, "Task a1 failed in shop, on " + date + ": Review"},
		{Waiting, time.Minute, "Task a1 is waiting for a person in shop: Review"},
		{Stalled, 2 * time.Hour, "Task a1 has been silent for 2h00m in shop, since " + date + ": Review"},
		{Spent, time.Minute, "Task a1 has spent 1,500 tokens in shop, over the budget of 1,000: Review"},
	} {
		n := Notice{Notice: Details{Kind: c.kind, At: at}, Task: tasklog.Task{
			TaskID: "a1", Title: "Review", Folder: "/home/ann/shop", Status: tasklog.StatusFailed, EndCause: tasklog.EndReported,
			LastEventAt: at, Spent: &tasklog.Spent{Input: 1500},
		}}
		got := n.endingText(at.Add(c.age))
		if n.isAlert() {
			got = n.alertText(1000, at.Add(c.age))
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
