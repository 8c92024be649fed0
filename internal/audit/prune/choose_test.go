package prune

import (
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
)

func TestPolicyChoose(t *testing.T) {
	noon := time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)
	early := tasklog.Run{ID: "early", Status: tasklog.RunClosed, EndedAt: noon.Add(-time.Millisecond)}
	atNoon := tasklog.Run{ID: "noon", Status: tasklog.RunClosed, EndedAt: noon}
	late := tasklog.Run{ID: "late", Status: tasklog.RunClosed, EndedAt: noon.Add(time.Hour)}
	lost := tasklog.Run{ID: "lost", Status: tasklog.RunLost, EndedAt: noon.Add(-time.Hour)}
	open := tasklog.Run{ID: "open", Status: tasklog.RunOpen}
	all := []tasklog.Run{late, open, early, atNoon, lost}

	tests := []struct {
		name       string
		policy     Policy
		runs       []tasklog.Run
		wantChosen string
		wantOpen   int
		wantErr    string
	}{
		{name: "no runs"},
		{name: "only open runs are kept by default", runs: all, wantChosen: "late early noon lost", wantOpen: 1},
		{name: "each open run is counted", runs: []tasklog.Run{open, open}, wantOpen: 2},
		{name: "open runs on request", policy: Policy{IncludeOpen: true}, runs: all, wantChosen: "late open early noon lost"},
		{name: "the time limit is exclusive", policy: Policy{EndedBefore: noon}, runs: all, wantChosen: "early lost", wantOpen: 1},
		{
			name:   "the time limit does not keep an open run",
			policy: Policy{EndedBefore: noon, IncludeOpen: true}, runs: all, wantChosen: "open early lost",
		},
		{name: "named runs that have ended", policy: Policy{Named: true}, runs: []tasklog.Run{early, lost}, wantChosen: "early lost"},
		{name: "a named open run stops the whole prune", policy: Policy{Named: true}, runs: all, wantErr: "run open is still open"},
		{name: "a named open run on request", policy: Policy{Named: true, IncludeOpen: true}, runs: []tasklog.Run{open}, wantChosen: "open"},
		{name: "a named run that ended too late is no error", policy: Policy{Named: true, EndedBefore: noon}, runs: []tasklog.Run{late}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			chosen, open, err := test.policy.Choose(test.runs)
			switch {
			case test.wantErr == "" && err != nil:
				t.Fatal(err)
			case test.wantErr != "" && (err == nil || !strings.Contains(err.Error(), test.wantErr)):
				t.Errorf("got the error %v, want %q", err, test.wantErr)
			}
			var ids []string
			for _, run := range chosen {
				ids = append(ids, run.ID)
			}
			if got := strings.Join(ids, " "); got != test.wantChosen || open != test.wantOpen {
				t.Errorf("got %q and %d open, want %q and %d", got, open, test.wantChosen, test.wantOpen)
			}
		})
	}
}
