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

// Report is the verdict on some runs. Its JSON form is promised for good.
type Report struct {
	Passed bool          `json:"passed"`
	Runs   []tasklog.Run `json:"runs"`
	// Tasks holds every task that was judged, as the run left it.
	Tasks []Task `json:"tasks"`
	// Hidden counts the foreground and ambient tasks that were not.
	Hidden int `json:"hidden"`
	// Findings holds those that fail the check first.
	Findings []Finding `json:"findings"`

	policy Policy
	judged map[judgement]bool
	// unfit holds the allowances that have fitted no task.
	unfit []Allowance
}

// judgement is what two recordings of one process have in common, and is reported once.
type judgement struct {
	id        string
	life      int
	inherited bool
}

// Task is one life of a task. If a later process only guessed at its outcome, its status is ended.
type Task struct {
	ID         string           `json:"id"`
	TaskID     string           `json:"task_id"`
	Run        string           `json:"run"`
	Kind       tasklog.Kind     `json:"kind"`
	Title      string           `json:"title,omitempty"`
	Life       int              `json:"life"`
	Status     tasklog.Status   `json:"status"`
	EndCause   tasklog.EndCause `json:"end_cause,omitempty"`
	ExitCode   *int             `json:"exit_code,omitempty"`
	DurationMS *int64           `json:"duration_ms,omitempty"`
}

// Finding is one thing that went wrong.
type Finding struct {
	Problem Problem `json:"problem"`
	// Fails is false if the problem does not count, or if it is allowed.
	Fails     bool   `json:"fails"`
	AllowedBy string `json:"allowed_by,omitempty"`
	Run       string `json:"run"`
	// Task is nil for a problem of the run's record. Agent names an agent of the task's workflow.
	Task   *Task  `json:"task,omitempty"`
	Agent  string `json:"agent,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Evaluate returns the verdict on runs.
func Evaluate(policy Policy, runs []*Evidence) *Report {
	r := &Report{
		Passed: true, Runs: []tasklog.Run{}, Tasks: []Task{}, Findings: []Finding{},
		policy: policy, judged: map[judgement]bool{}, unfit: slices.Clone(policy.Allow),
	}
	parts := partsOf(runs)
	for i, e := range runs {
		run := e.state.Run(e.run)
		r.Runs = append(r.Runs, *run)
		r.judgeRecord(run, e.frames)
		for _, part := range parts[i] {
			r.judgePart(run.ID, &part, e.state.Lives(part.Task.TaskID))
		}
	}
	r.sort()
	return r
}

// Add adds a problem of the record that no event shows.
func (r *Report) Add(problem Problem, detail string) {
	f := Finding{Problem: problem, Detail: detail}
	if len(r.Runs) > 0 {
		f.Run = r.Runs[len(r.Runs)-1].ID
	}
	r.add(f)
	r.sort()
}

// sort puts the findings that fail the check first.
func (r *Report) sort() {
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return rank[a.Fails] - rank[b.Fails] })
}

// add weighs a finding. An allowance may fit any of the names.
func (r *Report) add(f Finding, names ...string) {
	if i := slices.IndexFunc(r.policy.Allow, func(a Allowance) bool { return a.excuses(f.Problem, names) }); i >= 0 {
		f.AllowedBy = r.policy.Allow[i].text
	}
	f.Fails = f.AllowedBy == "" && r.policy.counts(f.Problem)
	r.Passed = r.Passed && !f.Fails
	r.Findings = append(r.Findings, f)
}

func (r *Report) judgeRecord(run *tasklog.Run, frames int) {
	if flaws := textfmt.Flaws(run); flaws != "" {
		r.add(Finding{Problem: Gap, Run: run.ID, Detail: "the record has " + flaws})
	}
	if run.Status == tasklog.RunLost {
		r.add(Finding{Problem: Gap, Run: run.ID, Detail: "the recorder was lost, so the end of the run is missing"})
	}
	if frames == 0 {
		r.add(Finding{Problem: Empty, Run: run.ID, Detail: "no agent frames were recorded, so nothing is known of its tasks"})
	}
}

func (r *Report) judgePart(run string, part *fold.TaskShare, lives []tasklog.Life) {
	view, last := &part.Task, part.Lives[len(part.Lives)-1]
	key := judgement{view.ID, last, part.Inherited}
	if r.judged[key] {
		return
	}
	r.judged[key] = true
	names := namesOf(view)
	r.fit(names...)
	life := &lives[last-1]
	task := taskOf(run, view, last, life)
	switch {
	case part.Inherited:
		if problemOf(life) != "" {
			r.add(Finding{Problem: Orphaned, Run: run, Task: task, Detail: "an earlier process left it unfinished"}, names...)
		}
		return
	case !r.policy.All && (!view.Background || view.Ambient):
		r.Hidden++
		return
	}

	r.Tasks = append(r.Tasks, *task)
	for _, n := range part.Lives[:len(part.Lives)-1] {
		if earlier := &lives[n-1]; problemOf(earlier) != "" {
			detail := strings.TrimSuffix(fmt.Sprintf("life %d %s: %s", n, earlier.Status, detailOf(earlier)), ": ")
			r.add(Finding{Problem: Retried, Run: run, Task: taskOf(run, view, n, earlier), Detail: detail}, names...)
		}
	}
	if problem := problemOf(life); problem != "" {
		f := Finding{Problem: problem, Run: run, Task: task}
		if detail := detailOf(life); detail != task.Title { // a stopped task's summary is often just that
			f.Detail = detail
		}
		r.add(f, names...)
	}
	// A view has the tree of the latest life only. While that goes on, a failed agent may be retried.
	if view.Workflow != nil && view.Finished && last == view.Life {
		for _, agent := range view.Workflow.Agents {
			r.fit(agent.Label)
			if agent.State == tasklog.AgentFailed {
				label := cmp.Or(agent.Label, fmt.Sprintf("#%d", agent.Index))
				r.add(Finding{Problem: Agent, Run: run, Task: task, Agent: label, Detail: agent.Error}, append(names, label)...)
			}
		}
	}
}

// fit notes that the allowances that match any of the names are no typing mistakes.
func (r *Report) fit(names ...string) {
	r.unfit = slices.DeleteFunc(r.unfit, func(a Allowance) bool { return slices.ContainsFunc(names, a.pattern.MatchString) })
}

func namesOf(view *tasklog.Task) []string {
	names := append([]string{view.Title, view.Command, view.TaskID}, view.Aliases...)
	if view.Workflow != nil {
		names = append(names, view.Workflow.Name)
	}
	return names
}

func taskOf(run string, view *tasklog.Task, n int, life *tasklog.Life) *Task {
	task := &Task{
		ID: view.ID, TaskID: view.TaskID, Run: run, Kind: view.Kind, Title: cmp.Or(view.Title, view.Command),
		Life: n, Status: life.Status, EndCause: life.EndCause, ExitCode: life.ExitCode,
	}
	if life.EndCause == tasklog.EndOrphaned {
		task.Status = tasklog.StatusEnded
	}
	timed := tasklog.Task{Finished: true, StartedAt: life.StartedAt, EndedAt: life.EndedAt, Usage: life.Usage}
	if d, known := timed.Elapsed(time.Time{}); known && life.Status.Finished() {
		task.DurationMS = new(d.Milliseconds())
	}
	return task
}

// problemOf returns "" for a life that is known to have completed. A later process's guess is no outcome.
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

// UnusedAllowances returns the text of each allowance that fitted no task, and so may be a typing mistake.
func (r *Report) UnusedAllowances() []string {
	texts := make([]string, len(r.unfit))
	for i, allowance := range r.unfit {
		texts[i] = allowance.text
	}
	return texts
}

// Completed reports whether the life is known to have completed.
func (t *Task) Completed() bool {
	return problemOf(&tasklog.Life{Status: t.Status, EndCause: t.EndCause}) == ""
}
