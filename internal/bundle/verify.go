package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/codec"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/stored"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// Audit is what a reading of the whole log found.
type Audit struct {
	// Runs and Events count what is in the log and not pruned.
	Runs   int
	Events uint64
	// Pruned counts the runs that were erased, and Unfinished those of which messages remain.
	Pruned, Unfinished int
	// Flaws holds the first flaw of each run, and any of the log as a whole.
	Flaws []*Flaw
}

// VerifyLog checks every chain in the log, and that pruning accounts for every message that is gone.
// Each run in manifest must still have the events that it had, or have been pruned.
func VerifyLog(ctx context.Context, log eventlog.Log, manifest []Head) (*Audit, error) {
	info, err := log.Info(ctx)
	if err != nil {
		return nil, err
	}
	v := verifier{runs: map[eventlog.Run]*audited{}}
	for _, head := range manifest {
		v.run(head.Run).saved = head
	}
	if info.State.Msgs > 0 {
		if err := v.read(ctx, log); err != nil {
			return nil, fmt.Errorf("read the log after event %d: %w", v.last, err)
		}
	}
	return v.conclude(max(info.State.LastSeq, v.last)), nil
}

type verifier struct {
	chains chains
	runs   map[eventlog.Run]*audited
	order  []*audited
	// messages counts the messages read, up to the sequence last.
	messages, last uint64
	// foreign lists the sequences of those that belong to no run.
	foreign []uint64
}

// audited is what the log holds of one run.
type audited struct {
	eventlog.Run
	// saved is the run's head in the manifest, if it has one.
	saved Head
	flaw  *Flaw
	// events and messages leave out erasures. doomed counts the messages before the latest of those.
	events, messages, doomed uint64
	erased                   *stored.Erased
}

func (v *verifier) run(run eventlog.Run) *audited {
	if v.runs[run] == nil {
		v.runs[run] = &audited{Run: run}
		v.order = append(v.order, v.runs[run])
	}
	return v.runs[run]
}

// read goes to the end of the log, and on to any erasure that is logged meanwhile. An erasure comes
// before its purge, so that accounts for any message that was purged before it could be read.
func (v *verifier) read(ctx context.Context, log eventlog.Log) error {
	// The leader says where the end is. A consumer may sit on a replica that is behind.
	end, err := log.Last(ctx, eventlog.All)
	if err != nil {
		return err
	}
	reader, err := log.Read(ctx, "", 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	for parts := uint64(1); ; parts++ {
		entry, err := reader.Next()
		if err != nil {
			return err
		}
		v.messages, v.last = v.messages+1, entry.Seq
		if entry.Event != nil {
			v.add(entry.Event, parts)
			parts = 0
		} else if !entry.Partial {
			v.foreign, parts = append(v.foreign, entry.Seq), 0
		}
		if entry.Seq < end.Seq {
			continue
		}
		if end, err = log.Last(ctx, eventlog.Erasures); err != nil && !errors.Is(err, stream.ErrNotFound) {
			return err
		} else if end.Seq <= entry.Seq {
			return nil
		}
	}
}

func (v *verifier) add(e *tasklog.Event, parts uint64) {
	run := v.run(runOf(e))
	err := v.chains.add(e)
	var erased stored.Erased
	if e.Type == tasklog.EventErased && err == nil && codec.Unmarshal(e.Data, &erased) == nil {
		if run.erased != nil {
			erased.Messages += run.erased.Messages
		}
		// Whatever was wrong with the run is erased with it.
		run.erased, run.doomed, run.flaw = &erased, run.messages, nil
		return
	}
	run.events, run.messages = run.events+1, run.messages+parts
	if err == nil && !e.Type.FromService() && e.Ordinal == run.saved.Events && e.Chain != run.saved.Chain {
		err = fmt.Errorf("its chain at event %d is not the manifest's, so it was rewritten or recorded anew", e.Ordinal)
	}
	if err != nil && run.flaw == nil && run.erased == nil {
		run.flaw = &Flaw{Seq: e.Seq, Run: e.Run, What: err.Error()}
	}
}

func (v *verifier) conclude(lastSeq uint64) *Audit {
	audit := &Audit{}
	var purged uint64
	for _, run := range v.order {
		head := v.chains.head(run.Run)
		switch {
		case run.erased != nil:
			head = Head{run.Run, run.erased.Events, run.erased.Chain}
			purged += run.erased.Messages - min(run.doomed, run.erased.Messages)
			audit.Pruned++
			if run.messages > 0 {
				audit.Unfinished++
			}
		case head.Events > 0:
			audit.Runs++
			audit.Events += run.events
		}
		if run.flaw == nil && (head.Events < run.saved.Events || head.Events == run.saved.Events && head.Chain != run.saved.Chain) {
			run.flaw = &Flaw{What: mismatch(run.saved, head)}
		}
		if run.flaw != nil {
			audit.Flaws = append(audit.Flaws, run.flaw)
		}
	}
	if v.foreign != nil {
		what := fmt.Sprintf("it is the first of %d messages in the log that belong to no run", len(v.foreign))
		audit.Flaws = append(audit.Flaws, &Flaw{Seq: v.foreign[0], What: what})
	}
	if gone := lastSeq - v.messages; gone > purged {
		what := fmt.Sprintf("messages are missing from the log: %d are gone, and pruning accounts for %d", gone, purged)
		audit.Flaws = slices.Insert(audit.Flaws, 0, &Flaw{What: what})
	}
	return audit
}
