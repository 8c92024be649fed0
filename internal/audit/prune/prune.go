package prune

import (
	"context"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// runsPerRound is how many runs are erased together.
const runsPerRound = 200

// Record says that a run was erased.
type Record struct {
	eventlog.Run
	ErasedAt time.Time `json:"erased_at"`
	stored.Erased
}

// Result is what a prune did.
type Result struct {
	// Erased lists the runs that were erased.
	Erased []tasklog.Run
	// Changed lists the runs that were kept, because they had grown since they were chosen.
	Changed []tasklog.Run
	// Finished counts the runs that an earlier prune had left half done.
	Finished int
}

// Records returns the record of each pruned run, oldest first. If a run has several erased events, its
// record is the first, with the messages of all of them counted.
func Records(ctx context.Context, log eventlog.Log) ([]Record, error) {
	records := []Record{}
	indexOf := map[eventlog.Run]int{}
	for event, err := range log.Events(ctx, eventlog.Range{Filter: eventlog.Erasures}) {
		if err != nil {
			return nil, err
		}
		record := Record{Run: eventlog.RunOf(event), ErasedAt: event.Time}
		// An event that cannot be read is skipped here. `tasklog verify` reports it.
		if event.Type != tasklog.EventErased {
			continue
		}
		if err := codec.Unmarshal(event.Data, &record.Erased); err != nil {
			continue
		}
		if i, seen := indexOf[record.Run]; seen {
			records[i].Messages += record.Messages
			continue
		}
		indexOf[record.Run] = len(records)
		records = append(records, record)
	}
	return records, nil
}

// Prune finishes any prune that was interrupted, and then erases runs. It keeps a run that has more events
// than its view in runs. After each round it calls progress with the number of runs dealt with so far.
// The result is valid even with an error.
func Prune(ctx context.Context, log eventlog.Log, runs []tasklog.Run, progress func(done int)) (Result, error) {
	finished, err := finishIfNeeded(ctx, log)
	result := Result{Finished: finished}
	if err != nil {
		return result, err
	}
	for round := range slices.Chunk(runs, runsPerRound) {
		targets := make([]*target, len(round))
		for i, run := range round {
			targets[i] = &target{Run: eventlog.Run{Session: run.Session, ID: run.ID}, chosenOrdinal: run.Events}
		}
		err := erase(ctx, log, targets)
		for i, target := range targets {
			switch {
			case target.recordSeq > 0:
				result.Erased = append(result.Erased, round[i])
			case target.changed:
				result.Changed = append(result.Changed, round[i])
			}
		}
		if err != nil {
			return result, err
		}
		progress(len(result.Erased) + len(result.Changed))
	}
	return result, nil
}

// finishIfNeeded calls [Finish], unless the log accounts exactly for the messages that are gone. That
// saves looking up every run that was ever pruned.
func finishIfNeeded(ctx context.Context, log eventlog.Log) (finished int, err error) {
	accounted, err := log.AccountedAfter(ctx, 0)
	if err != nil {
		return 0, err
	}
	state, err := log.State(ctx)
	if err != nil {
		return 0, err
	}
	if gone := state.LastSeq - state.Msgs; gone == accounted {
		return 0, nil
	}
	return Finish(ctx, log)
}

// Finish purges what remains of the runs that have a record, and returns how many had anything left.
func Finish(ctx context.Context, log eventlog.Log) (finished int, err error) {
	records, err := Records(ctx, log)
	if err != nil {
		return 0, err
	}
	targets := make([]*target, len(records))
	for i, record := range records {
		targets[i] = &target{Run: record.Run}
	}
	for round := range slices.Chunk(targets, runsPerRound) {
		if err := erase(ctx, log, round); err != nil {
			return finished, err
		}
		for _, target := range round {
			if target.purged {
				finished++
			}
		}
	}
	return finished, nil
}
