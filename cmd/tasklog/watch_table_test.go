package main

import (
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

func TestTheLiveTableCountsFailedAgentsWithoutKeepingThem(t *testing.T) {
	table := liveTable{}
	table.apply(tasklog.Change{Type: tasklog.ChangeTask, ID: "1", Task: &tasklog.Task{
		Status: tasklog.StatusCompleted, EndCause: tasklog.EndReported, Finished: true,
		Workflow: &tasklog.Workflow{Agents: []tasklog.Agent{{State: tasklog.AgentFailed}, {State: tasklog.AgentDone}}},
	}})
	var text strings.Builder
	table.draw(terminal.New(&text))
	if !strings.Contains(text.String(), "completed, 1 agent failed") || table["1"].Workflow.Agents != nil {
		t.Errorf("the table is %q, and holds %+v", &text, table["1"].Workflow)
	}
}
