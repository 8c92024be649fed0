package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/follow/claude"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/terminal"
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

func newIngestReport(inputs []*record.File, onDisk claude.Outcome) *ingestReport {
	r := &ingestReport{Runs: []string{}, UnchangedSessions: onDisk.Unchanged}
	var passedOver error
	for _, input := range append(inputs, onDisk.Files...) {
		err := input.Err
		if err == nil {
			err = input.Tally.NoFrames()
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", input.Path, err)
		}
		switch {
		case input.Found && errors.Is(err, record.ErrNoFrames):
			r.OtherFiles++
			passedOver = cmp.Or(passedOver, err)
			continue
		case err != nil:
			r.Errors = append(r.Errors, err.Error())
		}
		if input.Tally.NoFrames() == nil {
			r.add(input)
		}
	}
	if r.Inputs+r.UnchangedSessions == 0 && r.Errors == nil {
		r.Errors = []string{fmt.Sprintf("none of %s could be recorded. The first, %v", terminal.Count(r.OtherFiles, "file"), passedOver)}
	}
	slices.Sort(r.Runs)
	r.Runs = slices.Compact(r.Runs)
	return r
}

func (r *ingestReport) add(input *record.File) {
	tally := &input.Tally
	r.Inputs++
	r.OtherFrames += tally.Other
	r.TextLines += tally.Text
	r.BrokenLines += tally.Broken
	r.Refused += tally.Refused
	for _, note := range tally.Notes {
		r.Warnings = append(r.Warnings, input.Path+": "+note)
	}
	for _, recording := range tally.Recordings {
		switch result := recording.Result; {
		case errors.Is(result.Err, record.ErrErased):
			r.PrunedRuns++
		case result.Err != nil:
			r.Errors = append(r.Errors, fmt.Sprintf("%s: %v; nothing was added to run %s", input.Path, result.Err, recording.ID))
		default:
			r.Runs = append(r.Runs, recording.ID)
			r.Stored += result.Stored
			r.Known += result.Known
		}
	}
}

func (a *app) reportIngest(ctx context.Context, r *ingestReport, o ingestOptions) error {
	if r.Known+r.UnchangedSessions > 0 && r.Stored == 0 && len(o.record.Opened.Labels) > 0 {
		r.Warnings = append(r.Warnings, "nothing was new, so the runs keep the labels that they had")
	}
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

func (a *app) countFound(ctx context.Context, r *ingestReport) error {
	const runsPerRequest = 20_000
	r.Tasks = map[tasklog.Status]int{}
	for runs := range slices.Chunk(r.Runs, runsPerRequest) {
		reply, err := a.tally(ctx, runs)
		if err != nil {
			return err
		}
		a.noteBehind(reply.Behind)
		r.HiddenTasks += reply.Hidden
		for status, n := range reply.Tasks {
			r.Tasks[status] += n
		}
	}
	return nil
}

// tally counts the tasks of runs. After a large import the views need more than the usual wait, so
// it asks again for as long as they gain on the log.
func (a *app) tally(ctx context.Context, runs []string) (query.TallyReply, error) {
	behind := uint64(math.MaxUint64)
	for {
		reply, err := query.Tally.CallRetrying(ctx, a.link.JS.Conn(), query.TallyRequest{Runs: runs})
		if err != nil || reply.Behind == 0 || reply.Behind >= behind {
			return reply, err
		}
		behind = reply.Behind
	}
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
		return fmt.Sprintf("Nothing is new in %s. `tasklog ls` shows the tasks.", terminal.Count(r.UnchangedSessions, "session"))
	}
	text := fmt.Sprintf("Stored %s of %s", terminal.Count(r.Stored, "new frame"), terminal.Count(len(r.Runs), "run"))
	if r.Known > 0 {
		text += fmt.Sprintf("; the log had %s already", terminal.Count(r.Known, "frame"))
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
			skipped = append(skipped, terminal.Count(part.count, part.noun))
		}
	}
	if skipped != nil {
		text += ". Skipped " + strings.Join(skipped, ", ")
	}
	if unseen != nil {
		return fmt.Sprintf("%s.\nThe tasks could not be listed: %v", text, unseen)
	}
	text += ".\nFound " + terminal.Count(r.found(), "background task")
	if r.found() > 0 {
		text += ": " + terminal.ByStatus(r.Tasks)
	}
	if r.HiddenTasks > 0 {
		text += fmt.Sprintf("; `tasklog ls --all` shows %d more", r.HiddenTasks)
	}
	return text + "."
}
