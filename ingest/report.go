package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Report is what some inputs held.
type Report struct {
	// Runs holds the ids of their runs. Pruned ones are left out, and are not recorded again.
	Runs []string
	// Stored counts the frames that were new to the log, and Known those that it had.
	Stored, Known int
	// Skipped counts the frames that say nothing of tasks, and the lines that are not frames.
	// TextLines counts the latter alone.
	Skipped, TextLines int
	// Unusable counts the lines that are broken or past a limit. Refused counts the latter alone.
	Unusable, Refused int
	// Notes describes the first few unusable lines of each input, and whatever else a person should know.
	Notes []string

	// Inputs counts the inputs that held an agent's frames, and OtherFiles the files in folders that held none.
	Inputs, OtherFiles int
	// PrunedRuns counts the runs that were passed over because they were pruned.
	PrunedRuns int
	// UnchangedSessions counts the sessions in an agent's folder that were not read, because the log has all of them.
	UnchangedSessions int
	// Failures holds an error for each input or run that could not be recorded. The others were.
	Failures []error
}

// newReport counts what became of inputs. Their sinks must have been closed without an error.
func newReport(inputs []*decode.File, unchangedSessions int) Report {
	report := Report{UnchangedSessions: unchangedSessions}
	var firstPassedOver error
	for _, input := range inputs {
		noFrames := input.Tally.NoFrames()
		err := cmp.Or(input.Err, noFrames)
		if err != nil && input.Path != "" {
			err = fmt.Errorf("%s: %w", input.Path, err)
		}
		if input.Found && errors.Is(err, ErrNoFrames) {
			report.OtherFiles++
			firstPassedOver = cmp.Or(firstPassedOver, err)
			continue
		}
		if err != nil {
			report.Failures = append(report.Failures, err)
		}
		// Only a caller with one input is told what an input without frames held.
		if noFrames == nil || input.Path == "" {
			report.add(input)
		}
	}
	if report.Inputs+report.UnchangedSessions == 0 && report.Failures == nil && firstPassedOver != nil {
		report.Failures = []error{fmt.Errorf("none of %s could be recorded. The first, %w", textfmt.Count(report.OtherFiles, "file"), firstPassedOver)}
	}
	report.Runs = withoutRepeats(report.Runs)
	return report
}

// reportOnOne is [newReport] for one input that has no path. Its error is the first failure.
func reportOnOne(tally decode.Tally) (Report, error) {
	report := newReport([]*decode.File{{Tally: tally}}, 0)
	// The error does not lead a program to a run that was rewritten, so the report names that too.
	for _, recording := range tally.Recordings {
		if errors.Is(recording.Result.Err, ErrRewritten) {
			report.Runs = append(report.Runs, recording.ID)
		}
	}
	return report, cmp.Or(report.Failures...)
}

func (r *Report) add(input *decode.File) {
	tally := &input.Tally
	if tally.NoFrames() == nil {
		r.Inputs++
	}
	r.Skipped += tally.OtherFrames + tally.TextLines
	r.TextLines += tally.TextLines
	r.Unusable += tally.Broken + tally.Refused
	r.Refused += tally.Refused
	for _, note := range tally.Notes {
		r.Notes = append(r.Notes, prefixOf(input)+note)
	}
	for _, recording := range tally.Recordings {
		result := recording.Result
		switch {
		case errors.Is(result.Err, appender.ErrErased):
			r.PrunedRuns++
		case result.Err != nil && input.Path == "":
			r.Failures = append(r.Failures, result.Err)
		case result.Err != nil:
			r.Failures = append(r.Failures, fmt.Errorf("%s: %w; nothing was added to run %s", input.Path, result.Err, recording.ID))
		default:
			r.Runs = append(r.Runs, recording.ID)
			r.Stored += result.Stored
			r.Known += result.Known
		}
	}
}

// prefixOf returns what a message about an input starts with.
func prefixOf(input *decode.File) string {
	if input.Path == "" {
		return ""
	}
	return input.Path + ": "
}

func withoutRepeats(ids []string) []string {
	seen := make(map[string]bool, len(ids))
	return slices.DeleteFunc(ids, func(id string) bool {
		repeat := seen[id]
		seen[id] = true
		return repeat
	})
}
