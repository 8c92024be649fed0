package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

const (
	// The tasks that an import found are listed if it has no more runs and tasks than these.
	maxListedRuns  = 5
	maxListedTasks = 30
	// The tree of a workflow with more agents than this leaves out those that are done or queued.
	maxListedAgents = 24
	// maxWarnings is how many warnings are printed as text. JSON has them all.
	maxWarnings = 20
)

// ingestReport is what `ingest --json` prints.
type ingestReport struct {
	Inputs int      `json:"inputs"`
	Runs   []string `json:"runs"`
	// Stored counts the frames that were new to the log, and Known those that it had already.
	Stored int `json:"stored"`
	Known  int `json:"known"`

	// These count what was skipped.
	OtherFrames int `json:"other_frames"`
	TextLines   int `json:"text_lines"`
	BrokenLines int `json:"broken_lines"`
	Refused     int `json:"refused"`
	OtherFiles  int `json:"other_files"`
	PrunedRuns  int `json:"pruned_runs"`
	// UnchangedSessions counts Claude Code's sessions that were not read, because the log has all of them.
	UnchangedSessions int `json:"unchanged_sessions"`

	// Tasks and HiddenTasks come from the views, and stay empty if those could not be read.
	Tasks       map[tasklog.Status]int `json:"tasks,omitempty"`
	HiddenTasks int                    `json:"hidden_tasks,omitzero"`
	Warnings    []string               `json:"warnings,omitempty"`
	Errors      []string               `json:"errors,omitempty"`
}

func newIngestReport(result ingest.Report) *ingestReport {
	report := &ingestReport{
		Inputs:            result.Inputs,
		Runs:              slices.Sorted(slices.Values(result.Runs)),
		Stored:            result.Stored,
		Known:             result.Known,
		OtherFrames:       result.Skipped - result.TextLines,
		TextLines:         result.TextLines,
		BrokenLines:       result.Unusable - result.Refused,
		Refused:           result.Refused,
		OtherFiles:        result.OtherFiles,
		PrunedRuns:        result.PrunedRuns,
		UnchangedSessions: result.UnchangedSessions,
		Warnings:          result.Notes,
	}
	for _, failure := range result.Failures {
		report.Errors = append(report.Errors, failure.Error())
	}
	return report
}

// printIngest prints the warnings, tasks and summary of an import. It returns the inputs' failures as one error.
func (a *app) printIngest(ctx context.Context, report *ingestReport, options ingestOptions) error {
	for _, warning := range report.Warnings[:min(len(report.Warnings), maxWarnings)] {
		a.warn("%s", warning)
	}
	if more := len(report.Warnings) - maxWarnings; more > 0 {
		a.warn("and %d more; --json gives all warnings", more)
	}

	// The import has succeeded even if its tasks cannot be read, as with a recorder's credentials.
	var readErr error
	needsTasks := options.asJSON || !options.quiet
	if needsTasks && len(report.Runs) > 0 {
		readErr = a.readImportedTasks(ctx, report, options)
	}

	foundInput := report.Inputs+report.UnchangedSessions > 0
	switch {
	case options.asJSON:
		if err := terminal.JSON(a.out, report); err != nil {
			return err
		}
	case foundInput && !options.quiet:
		a.messages.Printf("%s", report.summary(readErr))
	}
	if report.Errors != nil {
		return errors.New(strings.Join(report.Errors, "\n"))
	}
	return nil
}

// readImportedTasks adds the counts of tasks to the report. Unless the output is JSON, it also prints the
// tasks of a small import. A denied permission is an ordinary error here, and does not abort the command.
func (a *app) readImportedTasks(ctx context.Context, report *ingestReport, options ingestOptions) error {
	ctx, stop := a.conn.UntilDenied(ctx)
	defer stop()
	client := api.New(a.conn.JS)
	counts, err := client.Count(ctx, report.Runs...)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	a.warnIfBehind(counts.Behind)
	report.Tasks = counts.Tasks
	report.HiddenTasks = counts.Hidden

	isSmall := len(report.Runs) <= maxListedRuns && report.taskCount() <= maxListedTasks
	if options.asJSON || !isSmall || report.taskCount() == 0 {
		return nil
	}
	tasks, err := tasksOfRuns(ctx, client, report.Runs)
	if err != nil {
		return err
	}
	a.printTasksAndTrees(tasks)
	return nil
}

// tasksOfRuns returns the background tasks of some runs. A task that is in several of them comes once.
func tasksOfRuns(ctx context.Context, client *api.Client, runs []string) ([]tasklog.Task, error) {
	var tasks []tasklog.Task
	for _, run := range runs {
		list, err := client.List(ctx, tasklog.Filter{Run: run}, api.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, task := range list.Tasks {
			isDuplicate := slices.ContainsFunc(tasks, func(other tasklog.Task) bool { return other.ID == task.ID })
			if !isDuplicate {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks, nil
}

// printTasksAndTrees prints a table of tasks, and then the tree of each workflow among them.
func (a *app) printTasksAndTrees(tasks []tasklog.Task) {
	a.out.Tasks(tasks)
	for i := range tasks {
		task := &tasks[i]
		if !terminal.HasTree(task) {
			continue
		}
		detail := terminal.Agents
		if len(task.Workflow.Agents) > maxListedAgents {
			detail = terminal.Unfinished
		}
		a.out.Blank()
		a.out.Note(fmt.Sprintf("%s (%s)", task.Title, task.TaskID))
		a.out.Tree(task, detail)
	}
	a.out.Blank()
}

func (r *ingestReport) taskCount() int {
	total := 0
	for _, count := range r.Tasks {
		total += count
	}
	return total
}

// summary says what was stored, skipped and found. readErr is why the tasks could not be read, or nil.
func (r *ingestReport) summary(readErr error) string {
	if r.Inputs == 0 {
		return fmt.Sprintf("Nothing is new in %s. `tasklog ls` shows the tasks.", textfmt.Count(r.UnchangedSessions, "session"))
	}
	text := fmt.Sprintf("Stored %s of %s", textfmt.Count(r.Stored, "new frame"), textfmt.Count(len(r.Runs), "run"))
	if r.Known > 0 {
		text += fmt.Sprintf("; the log had %s already", textfmt.Count(r.Known, "frame"))
	}
	if skipped := r.describeSkipped(); skipped != "" {
		text += ". Skipped " + skipped
	}
	if errors.Is(readErr, nats.ErrPermissionViolation) {
		return text + "."
	}
	if readErr != nil {
		return fmt.Sprintf("%s.\nThe tasks could not be listed: %v", text, readErr)
	}
	text += ".\nFound " + textfmt.Count(r.taskCount(), "background task")
	if r.taskCount() > 0 {
		text += ": " + textfmt.ByStatus(r.Tasks)
	}
	if r.HiddenTasks > 0 {
		text += fmt.Sprintf("; `tasklog ls --all` shows %d more", r.HiddenTasks)
	}
	return text + "."
}

// describeSkipped lists what was skipped, as in "3 other frames, 1 text line". It returns "" if nothing was.
func (r *ingestReport) describeSkipped() string {
	var parts []string
	add := func(count int, noun string) {
		if count > 0 {
			parts = append(parts, textfmt.Count(count, noun))
		}
	}
	add(r.OtherFrames, "other frame")
	add(r.TextLines, "text line")
	add(r.BrokenLines, "broken line")
	add(r.Refused, "refused frame")
	add(r.OtherFiles, "other file")
	add(r.PrunedRuns, "pruned run")
	add(r.UnchangedSessions, "unchanged session")
	return strings.Join(parts, ", ")
}
