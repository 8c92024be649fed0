package check

import (
	"fmt"
	"maps"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

// ExitDetail says how a process failed, or returns "" if it did not.
func ExitDetail(code int, signal string) string {
	switch {
	case signal != "":
		return "the process was killed by " + signal
	case code != 0:
		return fmt.Sprintf("the process exited with %d", code)
	}
	return ""
}

// exitDetail says how the run's process failed. It returns "" if it did not, or if no recorder wrapped it.
// Saved output that was read again has no exit status, which is then that of the run that it superseded.
func (e *Evidence) exitDetail() string {
	for _, run := range e.readings() {
		if run.Status == tasklog.RunClosed && run.ExitCode != nil {
			return ExitDetail(*run.ExitCode, run.Signal)
		}
	}
	return ""
}

// isCommand reports whether the run is one of `exec`, whose process is its only task.
func (e *Evidence) isCommand() bool { return e.state.Run(e.runID).Source == tasklog.SourceExec }

// commandsOf returns the ids of the tasks that `exec` ran in any of the runs.
func commandsOf(runs []*Evidence) map[string]bool {
	commands := map[string]bool{}
	for _, evidence := range runs {
		if evidence.isCommand() {
			maps.Copy(commands, evidence.mentioned)
		}
	}
	delete(commands, "")
	return commands
}

// evaluateProcess reports a run whose process failed.
//
// The process of a command is also a task. An allowance for the task therefore excuses the process, and the
// process is not reported if the task's own finding gives the same verdict.
func (r *Report) evaluateProcess(evidence *Evidence, shares []fold.TaskShare) {
	finding := Finding{Problem: Process, Run: evidence.runID, Detail: evidence.exitDetail()}
	if finding.Detail == "" {
		return
	}
	if evidence.isCommand() && len(shares) > 0 {
		command := &shares[0].Task
		life := command.LatestLife()
		outcome := problemOf(&life)
		finding.Task = newTask(evidence.runID, command, command.Life, &life)
		finding.AllowedBy = r.policy.allowedBy(outcome, namesOf(command))
		onlyProcessFails := finding.AllowedBy == "" && r.policy.failsOn(Process) && !r.policy.failsOn(outcome)
		if !r.policy.hides(command) && !onlyProcessFails {
			return
		}
	}
	r.addFinding(finding)
}
