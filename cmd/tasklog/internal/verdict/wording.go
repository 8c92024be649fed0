package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// maxLineLength is how many characters of a title or a detail go into a table.
const maxLineLength = 300

// quoteFunc makes text that is not tasklog's own safe for one format.
type quoteFunc func(string) string

func headline(report *check.Report) string {
	if report.Passed {
		return "Check passed"
	}
	return "Check failed"
}

// summarize returns a sentence such as "1 problem in run 3f2a9c01de, with 3 tasks: 2 completed, 1 failed."
func summarize(report *check.Report, quote quoteFunc) string {
	return fmt.Sprintf("%s in %s, with %s.", describeProblems(report), describeRuns(report, quote), describeTasks(report))
}

func describeProblems(report *check.Report) string {
	failing := 0
	for _, finding := range report.Findings {
		if finding.Fails {
			failing++
		}
	}
	switch {
	case failing > 0:
		return textfmt.Count(failing, "problem")
	case len(report.Findings) > 0:
		return "no problems that count"
	}
	return "no problems"
}

// describeRuns names a single run, and counts any other number of them.
func describeRuns(report *check.Report, quote quoteFunc) string {
	if len(report.Runs) != 1 {
		return textfmt.Count(len(report.Runs), "run")
	}
	run := report.Runs[0]
	text := "run " + quote(textfmt.Short(run.ID))
	if run.Input != "" {
		text += " (" + quote(run.Input) + ")"
	}
	return text
}

func describeTasks(report *check.Report) string {
	if len(report.Tasks) == 0 {
		return "no background tasks"
	}
	counts := map[tasklog.Status]int{}
	for _, task := range report.Tasks {
		counts[task.Status]++
	}
	return textfmt.Count(len(report.Tasks), "task") + ": " + textfmt.ByStatus(counts)
}

// notes returns a sentence for each thing that the verdict does not cover.
func notes(report *check.Report, quote quoteFunc) []string {
	var sentences []string
	openRuns := 0
	for _, run := range report.Runs {
		if run.Status == tasklog.RunOpen {
			openRuns++
		}
	}
	if slices.ContainsFunc(report.Runs, func(run tasklog.Run) bool { return run.NotUnderstood > 0 }) {
		sentences = append(sentences, textfmt.NotUnderstoodAdvice)
	}
	if openRuns > 0 {
		sentences = append(sentences, "The verdict may change, with "+textfmt.Count(openRuns, "run")+" still open; --wait waits for the end.")
	}
	if report.Hidden > 0 {
		sentences = append(sentences, "Not judged without --all: "+textfmt.Count(report.Hidden, "foreground or ambient task")+".")
	}
	for _, allowance := range report.UnusedAllowances() {
		sentences = append(sentences, "No task fits the allowance "+quote(allowance)+".")
	}
	return sentences
}

// subjectName returns the name of a finding's task or run, as `tasklog show` or `tasklog replay` accepts it.
func subjectName(finding *check.Finding) string {
	if finding.Task == nil {
		return textfmt.Short(finding.Run)
	}
	task := tasklog.Task{ID: finding.Task.ID, TaskID: finding.Task.TaskID}
	return textfmt.Names([]tasklog.Task{task})[0]
}

// subjectTitle returns the title of a finding's task or agent, or "" if the finding is about a run.
func subjectTitle(finding *check.Finding) string {
	switch {
	case finding.Task == nil:
		return ""
	case finding.Agent != "":
		return fmt.Sprintf("%s: agent %s", cmp.Or(finding.Task.Title, "workflow"), finding.Agent)
	}
	return finding.Task.Title
}

// problemLabel returns a finding's problem, with the reason if it does not fail the check.
func problemLabel(finding *check.Finding) string {
	switch {
	case finding.Fails:
		return string(finding.Problem)
	case finding.AllowedBy != "":
		return string(finding.Problem) + " (allowed)"
	case finding.Problem == check.NotUnderstood:
		return string(finding.Problem) + " (warning)"
	}
	return string(finding.Problem) + " (not counted)"
}

// shortLine returns text as one clean line of at most maxLineLength characters and an ellipsis.
func shortLine(text string) string {
	text = textfmt.Clean(text)
	start := fmt.Sprintf("%.*s", maxLineLength, text)
	if start != text {
		return start + "…"
	}
	return text
}
