package check

import (
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

// editedState is a session in which the views of runs are changed as they are read.
type editedState struct {
	sessionState
	edit func(*tasklog.Run)
}

func (s editedState) Run(id string) *tasklog.Run {
	run := s.sessionState.Run(id)
	if run != nil {
		s.edit(run)
	}
	return run
}

func TestASupersededRunIsCheckedAsOneWithItsSuccessor(t *testing.T) {
	whole := agenttest.Frames("s", `init
		init
		started a1 is_backgrounded=true run_id=r1
		notification a1 run_id=r1 status=failed
		notification status=failed
		started b2 is_backgrounded=true
		notification b2 status=stopped`)
	// The old reading lacks the first frame, which makes it another run, and all of b2.
	old := strings.Join(strings.SplitAfter(whole, "\n")[1:5], "")
	resumed := (&agenttest.Agent{Session: "s", Process: "2"}).Frames(`init
		started a1 run_id=r2 tool_use_id=again
		notification a1 run_id=r2 status=completed`)
	all := foldLocally(t, old, resumed, whole)
	oldID, resumedID, newID := all[0].runID, all[1].runID, all[2].runID
	state := editedState{sessionState: all[0].state, edit: func(run *tasklog.Run) {
		switch run.ID {
		case oldID:
			run.SupersededBy = newID
			run.NotUnderstood = 1
			run.ExitCode = new(1)
		case newID:
			run.Supersedes = []string{oldID}
		}
	}}
	for _, evidence := range all {
		evidence.state = state
	}

	for what, ids := range map[string][]string{
		"the old run": {oldID},
		"the new run": {newID},
		"both":        {oldID, newID},
		"the session": {oldID, resumedID, newID},
	} {
		chosen := choose(slices.Clone(all), ids)
		want(t, what, Policy{}, chosen, "failed:a1 stopped:b2 process")
		for _, finding := range Evaluate(Policy{}, chosen).Findings {
			if finding.Run != newID {
				t.Errorf("%s: %s is reported of run %s", what, finding.Problem, finding.Run)
			}
		}
	}
}
