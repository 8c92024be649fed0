package index

import (
	"fmt"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

func TestTotalsFollowTheRuns(t *testing.T) {
	x := New(views.Store{}, views.Generation{})
	put := func(id, session, version string, frames int, supersededBy string) {
		x.putRun(&tasklog.Run{
			ID: id, Session: session, Source: tasklog.SourceClaudeCode, AgentVersion: version,
			Events: 10, Unreadable: 1, NotUnderstood: frames, SupersededBy: supersededBy,
		}, 1)
	}
	want := func(what, totals string) {
		t.Helper()
		var h tasklog.Health
		x.FillHealth(&h)
		if got := fmt.Sprint(h.Sessions, h.Runs, h.Events, h.Unreadable, h.NotUnderstood, h.NotUnderstoodByAgent); got != totals {
			t.Errorf("%s: the totals are %s, want %s", what, got, totals)
		}
	}

	put("r1", "s1", "", 1, "")
	put("r1", "s1", "2.1", 2, "")
	put("r2", "s1", "2.1", 1, "")
	put("r3", "s2", "2.2", 4, "")
	want("at first", "2 3 30 3 7 [{claude-code 2.2 4 1} {claude-code 2.1 3 2}]")

	put("r3", "s2", "2.2", 4, "r4")
	put("r4", "s2", "2.2", 0, "")
	want("once one is superseded", "2 4 40 4 3 [{claude-code 2.1 3 2}]")

	x.detachRun(x.runs["r1"])
	x.detachRun(x.runs["r2"])
	want("after a prune", "1 2 20 2 0 []")
}
