package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/textfmt"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

const (
	// The tasks that an import found are listed if it has no more runs and tasks than these.
	maxListedRuns  = 5
	maxListedTasks = 30
	// The tree of a workflow with more agents than this leaves out those that are done or queued.
	maxListedAgents = 24
	// maxWarnings is how many warnings the text gives. JSON has them all.
	maxWarnings = 20
)

// ingestReport is what `ingest --json` prints.
type ingestReport struct {
	Inputs int      `json:"inputs"`
	Runs   []string `json:"runs"`
	// Stored and Known count the frames that were new to the log, and those that it had.
	Stored int `json:"stored"`
	Known  int `json:"known"`

	OtherFrames int `json:"other_frames"`
	TextLines   int `json:"text_lines"`
	BrokenLines int `json:"broken_lines"`
	Refused     int `json:"refused"`
	OtherFiles  int `json:"other_files"`
	PrunedRuns  int `json:"pruned_runs"`
	// UnchangedSessions counts Claude Code's sessions that were not read, because the log has all of them.
	UnchangedSessions int `json:"unchanged_sessions"`

	Tasks       map[tasklog.Status]int `json:"tasks,omitempty"`
	HiddenTasks int                    `json:"hidden_tasks,omitzero"`
	Warnings    []string               `json:"warnings,omitempty"`
	Errors      []string               `json:"errors,omitempty"`
}

func newIngestReport(report ingest.Report) *ingestReport {
	r := &ingestReport{
		Inputs: report.Inputs, Runs: slices.Sorted(slices.Values(report.Runs)), Stored: report.Stored, Known: report.Known,
		OtherFrames: report.Skipped - report.TextLines, TextLines: report.TextLines,
		BrokenLines: report.Unusable - report.Refused, Refused: report.Refused,
		OtherFiles: report.OtherFiles, PrunedRuns: report.PrunedRuns, UnchangedSessions: report.UnchangedSessions,
		Warnings: report.Notes,
	}
	for _, failure := range report.Failures {
		r.Errors = append(r.Errors, failure.Error())
	}
	return r
}

func (a *app) reportIngest(ctx context.Context, r *ingestReport, o ingestOptions) error {
	for _, warning := range r.Warnings[:min(len(r.Warnings), maxWarnings)] {
		a.warn("%s", warning)
	}
	if more := len(r.Warnings) - maxWarnings; more > 0 {
		a.warn("and %d more; --json gives all warnings", more)
	}
	// A recorder's credentials may not read, and the import is no less done for that.
	var unseen error
	if len(r.Runs) > 0 && (!o.quiet || o.asJSON) {
		reading, stop := a.link.UntilDenied(ctx)
		unseen = a.countFound(reading, r)
		if unseen == nil && !o.asJSON {
			unseen = a.listFound(reading, r)
		}
		stop()
	}
	switch {
	case o.asJSON:
		if err := terminal.JSON(a.out, r); err != nil {
			return err
		}
	case !o.quiet && r.Inputs+r.UnchangedSessions > 0:
		a.messages.Printf("%s", r.summary(unseen))
	}
	if r.Errors != nil {
		return errors.New(strings.Join(r.Errors, "\ntasklog: "))
	}
	return nil
}

// countFound adds to the report how many tasks its runs have.
func (a *app) countFound(ctx context.Context, r *ingestReport) error {
	counts, err := api.New(a.link.JS).Count(ctx, r.Runs...)
	if err != nil {
		return err
	}
	a.noteBehind(counts.Behind)
	r.Tasks = counts.Tasks
	r.HiddenTasks = counts.Hidden
	return nil
}

func (r *ingestReport) found() (total int) {
	for _, n := range r.Tasks {
		total += n
	}
	return total
}

// listFound prints the tasks of a small import, and the trees of its workflows.
func (a *app) listFound(ctx context.Context, r *ingestReport) error {
	if len(r.Runs) > maxListedRuns || r.found() == 0 || r.found() > maxListedTasks {
		return nil
	}
	var tasks []tasklog.Task
	for _, run := range r.Runs {
		list, err := api.New(a.link.JS).List(ctx, tasklog.Filter{Run: run}, api.ListOptions{})
		if err != nil {
			return err
		}
		for _, task := range list.Tasks {
			if !slices.ContainsFunc(tasks, func(t tasklog.Task) bool { return t.ID == task.ID }) {
				tasks = append(tasks, task)
			}
		}
	}
	a.out.Tasks(tasks)
	for i := range tasks {
		if w := tasks[i].Workflow; w != nil && len(w.Phases)+len(w.Agents) > 0 {
			detail := terminal.Agents
			if len(w.Agents) > maxListedAgents {
				detail = terminal.Unfinished
			}
			a.out.Blank()
			a.out.Note(fmt.Sprintf("%s (%s)", tasks[i].Title, tasks[i].TaskID))
			a.out.Tree(&tasks[i], detail)
		}
	}
	a.out.Blank()
	return nil
}

// summary says what was stored and found. If the tasks could not be read, unseen is why.
func (r *ingestReport) summary(unseen error) string {
	if r.Inputs == 0 {
		return fmt.Sprintf("Nothing is new in %s. `tasklog ls` shows the tasks.", textfmt.Count(r.UnchangedSessions, "session"))
	}
	text := fmt.Sprintf("Stored %s of %s", textfmt.Count(r.Stored, "new frame"), textfmt.Count(len(r.Runs), "run"))
	if r.Known > 0 {
		text += fmt.Sprintf("; the log had %s already", textfmt.Count(r.Known, "frame"))
	}
	var skipped []string
	for _, part := range []struct {
		count int
		noun  string
	}{
		{r.OtherFrames, "other frame"}, {r.TextLines, "text line"}, {r.BrokenLines, "broken line"},
		{r.Refused, "refused frame"}, {r.OtherFiles, "other file"}, {r.PrunedRuns, "pruned run"},
		{r.UnchangedSessions, "unchanged session"},
	} {
		if part.count > 0 {
			skipped = append(skipped, textfmt.Count(part.count, part.noun))
		}
	}
	if skipped != nil {
		text += ". Skipped " + strings.Join(skipped, ", ")
	}
	if unseen != nil {
		return fmt.Sprintf("%s.\nThe tasks could not be listed: %v", text, unseen)
	}
	text += ".\nFound " + textfmt.Count(r.found(), "background task")
	if r.found() > 0 {
		text += ": " + textfmt.ByStatus(r.Tasks)
	}
	if r.HiddenTasks > 0 {
		text += fmt.Sprintf("; `tasklog ls --all` shows %d more", r.HiddenTasks)
	}
	return text + "."
}
