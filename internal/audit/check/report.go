package check

import (
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog"
)

// Report is the verdict on some runs. Its JSON form is a stable contract.
type Report struct {
	// Passed is true if no finding fails the check.
	Passed bool          `json:"passed"`
	Runs   []tasklog.Run `json:"runs"`
	// Tasks holds every task that was evaluated, as its run left it.
	Tasks []Task `json:"tasks"`
	// Hidden counts the foreground and ambient tasks that were not evaluated.
	Hidden int `json:"hidden"`
	// Findings lists first the findings that fail the check, and then the others.
	Findings []Finding `json:"findings"`

	policy Policy
	// evaluated keeps two recordings of one process from reporting the same life twice.
	evaluated map[lifeKey]bool
	// unused holds the allowances that have matched no task so far.
	unused []Allowance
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

// Completed reports whether the life is known to have completed.
func (t *Task) Completed() bool {
	return problemOf(&tasklog.Life{Status: t.Status, EndCause: t.EndCause}) == ""
}

// Finding is one thing that went wrong.
type Finding struct {
	Problem Problem `json:"problem"`
	// Fails is false if the policy does not fail on the problem, or if an allowance excuses it.
	Fails bool `json:"fails"`
	// AllowedBy is the text of the allowance that excuses the problem, if any.
	AllowedBy string `json:"allowed_by,omitempty"`
	Run       string `json:"run"`
	// Task is nil for a problem of the run itself.
	Task *Task `json:"task,omitempty"`
	// Agent names the agent of the task's workflow that failed, if that is the problem.
	Agent  string `json:"agent,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Add reports a problem of the run that no event shows. The finding goes to the last run.
func (r *Report) Add(problem Problem, detail string) {
	finding := Finding{Problem: problem, Detail: detail}
	if len(r.Runs) > 0 {
		finding.Run = r.Runs[len(r.Runs)-1].ID
	}
	r.addFinding(finding)
	r.sortFindings()
}

// UnusedAllowances returns the text of each allowance that matched no task, and so may be a typing mistake.
func (r *Report) UnusedAllowances() []string {
	texts := make([]string, len(r.unused))
	for i, allowance := range r.unused {
		texts[i] = allowance.text
	}
	return texts
}

// addFinding applies the policy to a finding and appends it. An allowance may match any of the names.
func (r *Report) addFinding(finding Finding, names ...string) {
	finding.AllowedBy = cmp.Or(finding.AllowedBy, r.policy.allowedBy(finding.Problem, names))
	finding.Fails = finding.AllowedBy == "" && r.policy.failsOn(finding.Problem)
	if finding.Fails {
		r.Passed = false
	}
	r.Findings = append(r.Findings, finding)
}

// sortFindings puts the findings that fail the check first, and otherwise keeps their order.
func (r *Report) sortFindings() {
	rank := func(finding Finding) int {
		if finding.Fails {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return rank(a) - rank(b) })
}

// markAllowancesUsed marks each allowance that matches any of the names, whether or not it excuses anything.
func (r *Report) markAllowancesUsed(names ...string) {
	r.unused = slices.DeleteFunc(r.unused, func(a Allowance) bool { return a.matchesAny(names) })
}
