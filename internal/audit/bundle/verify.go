package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/views"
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
	// Losses lists the runs that have lost events, whether or not a repair has accounted for that.
	Losses []*Loss
	// Repairs counts the repairs that the log has had.
	Repairs int

	// Missing counts the messages that are gone or unreadable, and Breaks lists the breaks in chains,
	// where neither pruning nor a repair accounts for them.
	Missing uint64
	Breaks  []*Break
	// Damage is what a projector has found since the last repair.
	Damage string
	// Unnoticed is true if the log has lost something that the serving views do not know of.
	Unnoticed bool
	// LastDamageSeq is the sequence of the latest event about the log as a whole, or 0.
	LastDamageSeq uint64
}

// NeedsRepair reports whether any of the flaws is a loss that a repair would account for.
func (a *Audit) NeedsRepair() bool {
	return a.Missing > 0 || len(a.Breaks) > 0 || a.Damage != "" || a.Unnoticed
}

// VerifyLog checks every chain in the log, and that pruning or a repair accounts for every message that
// is gone. Each run in manifest must still have the events that it had, or have been pruned.
func VerifyLog(ctx context.Context, log eventlog.Log, manifest []Head) (*Audit, error) {
	// Only the views show a lost tail, until the projector has logged it and replaced them. So they come first.
	checkpoint := servingCheckpoint(ctx, log.JS)
	changed := log.CheckMessage(ctx, checkpoint.Seq, checkpoint.Stored)
	if changed != nil && !errors.Is(changed, eventlog.ErrChanged) {
		return nil, changed
	}
	state, err := log.State(ctx)
	if err != nil {
		return nil, err
	}
	v := verifier{runs: map[eventlog.Run]*audited{}}
	for _, head := range manifest {
		v.run(head.Run).saved = head
	}
	if state.Msgs > 0 {
		if err := v.read(ctx, log); err != nil {
			return nil, err
		}
	}
	audit := v.conclude(max(state.LastSeq, v.last))
	audit.Unnoticed = changed != nil || audit.Missing > checkpoint.Lost
	if changed != nil && audit.Damage == "" && audit.Missing == 0 {
		audit.Flaws = slices.Insert(audit.Flaws, 0, &Flaw{What: changed.Error()})
	}
	return audit, nil
}

// servingCheckpoint returns the zero checkpoint if there are no views that can be read.
func servingCheckpoint(ctx context.Context, js jetstream.JetStream) views.Checkpoint {
	generation, _, err := views.Serving.Get(ctx, control.Open(js))
	if err != nil || generation.Name == "" {
		return views.Checkpoint{}
	}
	checkpoint, _ := views.Open(js, generation.Name).Checkpoint(ctx)
	return checkpoint
}

type verifier struct {
	// audit holds what is known so far of the log as a whole.
	audit  Audit
	chains chains
	runs   map[eventlog.Run]*audited
	order  []*audited
	// messages counts the messages read, up to the sequence last.
	messages, last uint64
	// repaired counts the messages that repairs have accounted for.
	repaired uint64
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
	losses                   lossTracker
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
	for {
		from := v.last
		for entry, err := range log.Entries(ctx, eventlog.Range{After: from}) {
			if err != nil {
				return err
			}
			v.messages, v.last = v.messages+1, entry.Seq
			switch {
			case entry.Event != nil:
				v.add(entry.Event)
			case entry.Partial:
				v.run(entry.Run).messages++
			default:
				v.foreign = append(v.foreign, entry.Seq)
			}
		}
		erasure, err := log.End(ctx, eventlog.Erasures)
		if err != nil || erasure <= v.last || v.last == from {
			return err
		}
	}
}

// addWholeLog takes an event about the log itself.
func (v *verifier) addWholeLog(e *tasklog.Event) {
	v.audit.LastDamageSeq = e.Seq
	if e.Type == tasklog.EventRepaired {
		v.repaired += eventlog.AccountedBy(e)
		v.audit.Repairs++
		v.audit.Damage = ""
		return
	}
	var damaged stored.Damaged
	_ = codec.Unmarshal(e.Data, &damaged) // the event matters more than its cause
	v.audit.Damage = cmp.Or(damaged.Cause, "its cause is unknown")
}

func (v *verifier) add(e *tasklog.Event) {
	run := v.run(eventlog.RunOf(e))
	err := v.chains.add(e)
	if isBreak(err) {
		err = nil // conclude reports it, unless a repair accounts for it
	}
	if run.Run == eventlog.WholeLog && err == nil && (e.Type == tasklog.EventDamaged || e.Type == tasklog.EventRepaired) {
		v.addWholeLog(e)
		return
	}
	run.losses.add(e)
	var erased stored.Erased
	if e.Type == tasklog.EventErased && err == nil && codec.Unmarshal(e.Data, &erased) == nil {
		if run.erased != nil {
			erased.Messages += run.erased.Messages
		}
		// Whatever was wrong with the run is erased with it.
		run.erased, run.doomed, run.flaw = &erased, run.messages, nil
		return
	}
	run.events, run.messages = run.events+1, run.messages+1
	if err == nil && !e.Type.FromService() && e.Ordinal == run.saved.Events && e.Chain != run.saved.Chain {
		err = fmt.Errorf("its chain at event %d is not the manifest's, so it was rewritten or recorded anew", e.Ordinal)
	}
	if err != nil && run.flaw == nil && run.erased == nil {
		run.flaw = &Flaw{Seq: e.Seq, Run: e.Run, What: err.Error()}
	}
}

func (v *verifier) conclude(lastSeq uint64) *Audit {
	audit := &v.audit
	accounted := v.repaired
	for _, run := range v.order {
		head := v.chains.head(run.Run)
		switch {
		case run.erased != nil:
			head = Head{run.Run, run.erased.Events, run.erased.Chain}
			accounted += run.erased.Messages - min(run.doomed, run.erased.Messages)
			audit.Pruned++
			if run.messages > 0 {
				audit.Unfinished++
			}
		case head.Events > 0:
			audit.Runs++
			audit.Events += run.events
		}
		if run.erased == nil {
			v.concludeLosses(run)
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
	if gone := lastSeq - v.messages; gone > accounted {
		audit.Missing = gone - accounted
		what := fmt.Sprintf("messages are missing from the log: %d are gone, and pruning accounts for %d", gone-min(gone, v.repaired), accounted-v.repaired)
		audit.Flaws = slices.Insert(audit.Flaws, 0, &Flaw{What: what})
	} else if audit.Damage != "" {
		audit.Flaws = slices.Insert(audit.Flaws, 0, &Flaw{Seq: audit.LastDamageSeq, What: "damage was found: " + audit.Damage})
	}
	return audit
}

func (v *verifier) concludeLosses(run *audited) {
	if loss := run.losses.loss(run.Run); loss != nil {
		v.audit.Losses = append(v.audit.Losses, loss)
	}
	breaks := v.chains.breaks[run.Run]
	v.audit.Breaks = append(v.audit.Breaks, breaks...)
	if len(breaks) > 0 && (run.flaw == nil || breaks[0].Seq < run.flaw.Seq) {
		run.flaw = breaks[0].flaw()
	}
}
