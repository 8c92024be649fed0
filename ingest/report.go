package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Report says what some inputs held, and how much of that was recorded.
type Report struct {
	// Runs holds the ids of their runs. Pruned ones are left out, and are not recorded again.
	Runs []string
	// Stored counts the frames that were new to the log, and Known those that it had.
	Stored, Known int
	// Skipped counts the frames that say nothing of tasks, and the lines that are not frames.
	// TextLines counts the latter alone.
	Skipped, TextLines int
	// Unusable counts the lines that are broken, past a limit or not valid. Refused leaves out the broken ones.
	Unusable, Refused int
	// Notes describes the first few unusable lines of each input, and whatever else a person should know.
	Notes []string

	// Inputs counts the inputs that held an agent's frames, and OtherFiles the files in folders that held none.
	Inputs, OtherFiles int
	// PrunedRuns counts the runs that were skipped because they were pruned.
	PrunedRuns int
	// UnchangedSessions counts the sessions in an agent's folder that were not read, because the log has all of them.
	UnchangedSessions int
	// Failures holds an error for each input or run that could not be recorded. The others were.
	Failures []error
}

// newReport adds up the results of inputs. Their sinks must have been closed without an error.
func newReport(inputs []*decode.File, unchangedSessions int) Report {
	report := Report{UnchangedSessions: unchangedSessions}
	var firstSkipped error
	for _, input := range inputs {
		noFrames := input.Tally.NoFrames()
		err := cmp.Or(input.Err, input.Tally.Loss(), noFrames)
		if err != nil && input.Path != "" {
			err = fmt.Errorf("%s: %w", input.Path, err)
		}
		// A file that was only found in a folder does not have to hold frames.
		if input.Found && errors.Is(err, ErrNoFrames) {
			report.OtherFiles++
			firstSkipped = cmp.Or(firstSkipped, err)
			continue
		}
		if err != nil {
			report.Failures = append(report.Failures, err)
		}
		// The lines of an input without frames are counted only if it is the single input, which has no path.
		if noFrames == nil || input.Path == "" {
			report.add(input)
		}
	}
	onlySkippedFiles := report.OtherFiles > 0 && report.Inputs == 0 && report.UnchangedSessions == 0 && report.Failures == nil
	if onlySkippedFiles {
		report.Failures = []error{fmt.Errorf("none of %s could be recorded. The first, %w", textfmt.Count(report.OtherFiles, "file"), firstSkipped)}
	}
	report.Runs = withoutRepeats(report.Runs)
	if count := countSuperseded(inputs); count > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("%s of an earlier release %s read again, because this one keeps more; no task is doubled",
			textfmt.Count(count, "run"), english.PluralWord(count, "was", "were")))
	}
	return report
}

func countSuperseded(inputs []*decode.File) int {
	count := 0
	for _, input := range inputs {
		for _, recording := range input.Tally.Recordings {
			count += recording.Result.Superseded
		}
	}
	return count
}

// singleInputReport is [newReport] for one input that has no path. Its error is the first failure.
func singleInputReport(tally decode.Tally) (Report, error) {
	report := newReport([]*decode.File{{Tally: tally}}, 0)
	// A rewritten run is listed too, because a program cannot get the run's id from the error.
	for _, recording := range tally.Recordings {
		if errors.Is(recording.Result.Err, ErrRewritten) {
			report.Runs = append(report.Runs, recording.ID)
		}
	}
	return report, cmp.Or(report.Failures...)
}

// add adds the counts, notes and runs of one input.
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
		r.Notes = append(r.Notes, messagePrefix(input)+note)
	}
	for _, recording := range tally.Recordings {
		result := recording.Result
		switch {
		case errors.Is(result.Err, appender.ErrErased):
			r.PrunedRuns++
		case result.Err != nil && input.Path == "":
			r.Failures = append(r.Failures, tally.WithAdvice(result.Err))
		case result.Err != nil:
			err := fmt.Errorf("%s: %w; nothing was added to run %s", input.Path, result.Err, recording.ID)
			r.Failures = append(r.Failures, tally.WithAdvice(err))
		default:
			r.Runs = append(r.Runs, recording.ID)
			r.Stored += result.Stored
			r.Known += result.Known
		}
	}
}

// messagePrefix returns the start of a message about an input.
func messagePrefix(input *decode.File) string {
	if input.Path == "" {
		return ""
	}
	return input.Path + ": "
}

// withoutRepeats keeps the first occurrence of each id, in order. It reuses the slice.
func withoutRepeats(ids []string) []string {
	seen := make(map[string]bool, len(ids))
	return slices.DeleteFunc(ids, func(id string) bool {
		repeat := seen[id]
		seen[id] = true
		return repeat
	})
}
