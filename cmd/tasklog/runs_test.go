package main

import (
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

func TestTheTableOfRunsLeavesOutSupersededOnes(t *testing.T) {
	var stdout, stderr strings.Builder
	a := &app{out: terminal.New(&stdout), messages: terminal.New(&stderr)}
	a.printRuns([]tasklog.Run{
		{ID: "new", Status: tasklog.RunClosed, Supersedes: []string{"old"}},
		{ID: "old", Status: tasklog.RunClosed, SupersededBy: "new", NotUnderstood: 3},
	})
	if got := strings.Join(strings.Fields(stdout.String()), " "); got != "RUN STATUS new closed" {
		t.Errorf("the table is %q", &stdout)
	}
	if want := "1 run hidden (superseded by a later reading of the same input); --json shows them.\n"; stderr.String() != want {
		t.Errorf("the notes are %q", &stderr)
	}
}
