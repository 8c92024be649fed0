package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// lifeKey identifies a run's share in a task in a way that is the same for two recordings of one process.
type lifeKey struct {
	session, task string
	life          int
	inherited     bool
}

// Evaluate returns the verdict on runs.
func Evaluate(policy Policy, runs []*Evidence) *Report {
	report := &Report{
		Passed: true,
		// These are not nil, so that their JSON is [] rather than null.
		Runs:     []tasklog.Run{},
		Tasks:    []Task{},
		Findings: []Finding{},

		policy:    policy,
		evaluated: map[lifeKey]bool{},
		unused:    slices.Clone(policy.Allow),
	}
	shares := sharesByRun(runs)
	commands := commandsOf(runs)
	for i, evidence := range runs {
		run := evidence.state.Run(evidence.runID)
		report.Runs = append(report.Runs, *run)
		report.evaluateRecording(run, evidence)
		for _, share := range shares[i] {
			report.evaluateShare(run, &share, evidence.state.Lives(fold.KeyOf(&share.Task)))
		}
		// An agent that `exec` ran has a run of its own, but its process is that of the command.
		if !commands[evidence.parent] {
			report.evaluateProcess(evidence, shares[i])
		}
	}
	report.sortFindings()
	return report
}

// evaluateRecording reports the ways in which the recording of a run is incomplete, or not understood.
func (r *Report) evaluateRecording(run *tasklog.Run, evidence *Evidence) {
	if flaws := textfmt.Flaws(run); flaws != "" {
		r.addFinding(Finding{Problem: Gap, Run: run.ID, Detail: "the record has " + flaws})
	}
	if run.Status == tasklog.RunLost {
		r.addFinding(Finding{Problem: Gap, Run: run.ID, Detail: "the recorder was lost, so the end of the run is missing"})
	}
	if evidence.frames == 0 && !evidence.inFiles {
		r.addFinding(Finding{Problem: Empty, Run: run.ID, Detail: "no agent frames were recorded, so nothing is known of its tasks"})
	}
	if run.NotUnderstood > 0 {
		r.addFinding(Finding{Problem: NotUnderstood, Run: run.ID, Detail: textfmt.NotUnderstood(run)})
	}
}

// evaluateShare reports on one run's share in a task. The last life of the share gives the outcome.
// lives holds all lives of the task, including those of other runs.
func (r *Report) evaluateShare(run *tasklog.Run, share *fold.TaskShare, lives []tasklog.Life) {
	runID := run.ID
	view := &share.Task
	lastNumber := share.Lives[len(share.Lives)-1]
	key := lifeKey{session: view.Session, task: fold.KeyOf(view), life: lastNumber, inherited: share.Inherited}
	// What a fork inherits may be recorded both in its own session and in the one that it came from.
	keyInFork := key
	if share.Inherited && len(run.SessionIDs) > 0 {
		keyInFork.session = run.SessionIDs[0]
	}
	if r.evaluated[key] || r.evaluated[keyInFork] {
		return
	}
	r.evaluated[key] = true
	r.evaluated[keyInFork] = true

	names := namesOf(view)
	r.markAllowancesUsed(names...)
	lastLife := &lives[lastNumber-1]
	task := newTask(runID, view, lastNumber, lastLife)
	if share.Inherited {
		if problemOf(lastLife) != "" {
			r.addFinding(Finding{Problem: Orphaned, Run: runID, Task: task, Detail: "an earlier process left it unfinished"}, names...)
		}
		return
	}
	if r.policy.hides(view) {
		r.Hidden++
		return
	}

	r.Tasks = append(r.Tasks, *task)
	r.evaluateEarlierLives(runID, share, lives, names)
	r.evaluateOutcome(task, lastLife, names)
	// A view has the agents of its latest life only. While that life goes on, a failed agent may be retried.
	agentsAreFinal := view.Workflow != nil && view.Finished && lastNumber == view.Life
	if agentsAreFinal {
		r.evaluateAgents(task, view.Workflow, names)
	}
}

// evaluateEarlierLives reports each life of a share, other than its last, that did not complete.
func (r *Report) evaluateEarlierLives(runID string, share *fold.TaskShare, lives []tasklog.Life, names []string) {
	for _, number := range share.Lives[:len(share.Lives)-1] {
		life := &lives[number-1]
		if problemOf(life) == "" {
			continue
		}
		detail := strings.TrimSuffix(fmt.Sprintf("life %d %s: %s", number, life.Status, detailOf(life)), ": ")
		task := newTask(runID, &share.Task, number, life)
		r.addFinding(Finding{Problem: Retried, Run: runID, Task: task, Detail: detail}, names...)
	}
}

// evaluateOutcome reports a task unless its life completed.
func (r *Report) evaluateOutcome(task *Task, life *tasklog.Life, names []string) {
	problem := problemOf(life)
	if problem == "" {
		return
	}
	finding := Finding{Problem: problem, Run: task.Run, Task: task}
	// The summary of a stopped task often only repeats its title.
	if detail := detailOf(life); detail != task.Title {
		finding.Detail = detail
	}
	r.addFinding(finding, names...)
}

// evaluateAgents reports each failed agent of a workflow. An allowance may match the agent or the workflow.
func (r *Report) evaluateAgents(task *Task, workflow *tasklog.Workflow, names []string) {
	for _, agent := range workflow.Agents {
		r.markAllowancesUsed(agent.Label)
		if agent.State != tasklog.AgentFailed {
			continue
		}
		label := cmp.Or(agent.Label, fmt.Sprintf("#%d", agent.Index))
		r.addFinding(Finding{Problem: Agent, Run: task.Run, Task: task, Agent: label, Detail: agent.Error}, append(names, label)...)
	}
}

// namesOf returns the texts by which an allowance may match a task.
func namesOf(view *tasklog.Task) []string {
	names := append([]string{view.Title, view.Command, view.TaskID}, view.Aliases...)
	if view.Workflow != nil {
		names = append(names, view.Workflow.Name)
	}
	return names
}

// newTask describes one life of a task for a report. Lives are numbered from 1.
func newTask(runID string, view *tasklog.Task, number int, life *tasklog.Life) *Task {
	task := &Task{
		ID:       view.ID,
		TaskID:   view.TaskID,
		Run:      runID,
		Kind:     view.Kind,
		Title:    cmp.Or(view.Title, view.Command),
		Life:     number,
		Status:   life.Status,
		EndCause: life.EndCause,
		ExitCode: life.ExitCode,
	}
	if life.EndCause == tasklog.EndOrphaned {
		task.Status = tasklog.StatusEnded
	}
	// The rule for durations is a method of a task, so the life is presented as one.
	asTask := tasklog.Task{Finished: true, StartedAt: life.StartedAt, EndedAt: life.EndedAt, Usage: life.Usage}
	if elapsed, known := asTask.Elapsed(time.Time{}); known && life.Status.Finished() {
		task.DurationMS = new(elapsed.Milliseconds())
	}
	return task
}

// problemOf returns what is wrong with a life, or "" if it is known to have completed. Only a reported
// ending counts as an outcome; a later process's guess does not.
func problemOf(life *tasklog.Life) Problem {
	switch {
	case !life.Status.Finished():
		return Unfinished
	case life.EndCause != tasklog.EndReported || life.Status == tasklog.StatusEnded:
		return Ended
	case life.Status == tasklog.StatusFailed:
		return Failed
	case life.Status == tasklog.StatusStopped:
		return Stopped
	}
	return ""
}

// detailOf explains to the user how a life ended, or that it has not.
func detailOf(life *tasklog.Life) string {
	switch life.EndCause {
	case "":
		return "still " + string(life.Status)
	case tasklog.EndDropped:
		return "it left the agent's inventory without a result"
	case tasklog.EndRunClosed:
		return "the run closed without a result for it"
	case tasklog.EndRunLost:
		return "the recorder was lost before it had a result"
	case tasklog.EndOrphaned:
		return "the run gave no result for it; a later process guessed " + string(life.Status)
	}
	if life.ExitCode != nil && life.Error == "" {
		return fmt.Sprintf("exit code %d", *life.ExitCode)
	}
	return cmp.Or(life.Error, life.Summary)
}
