package bundle

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// logVerifier builds an [Audit] in one pass over the log.
//
// Besides the chains it checks a balance: every sequence up to the last must be a message that it read,
// or one that a prune or a repair accounts for.
type logVerifier struct {
	// audit holds what is known so far of the log as a whole. finish adds the runs.
	audit  Audit
	chains chainChecker
	// runs and runOrder hold the same runs. Those of the manifest come first, and then the order is the log's.
	runs     map[eventlog.Run]*runState
	runOrder []*runState
	// messagesRead counts the messages up to lastSeq, which is the sequence of the last one read.
	messagesRead, lastSeq uint64
	// repairedMessages counts the messages that repairs account for.
	repairedMessages uint64
	// foreignSeqs lists the messages that belong to no run.
	foreignSeqs []uint64
}

// runState is what the verifier has found of one run.
type runState struct {
	eventlog.Run
	// manifest is the run's head in the manifest. It is zero if the run is not listed there.
	manifest Head
	// flaw is the run's first flaw, or nil.
	flaw *Flaw
	// events and messages count what the log holds of the run, apart from its erased events. A large event
	// takes several messages.
	events, messages uint64
	// erased is the run's latest erased event, with Messages summed over all of them. It is nil unless the
	// run was pruned.
	erased *stored.Erased
	// unpurged counts the messages that come before the latest erased event, and so await their purge.
	unpurged uint64
	losses   lossTracker
}

func newLogVerifier(manifest []Head) *logVerifier {
	v := &logVerifier{runs: map[eventlog.Run]*runState{}}
	for _, head := range manifest {
		v.stateOf(head.Run).manifest = head
	}
	return v
}

// stateOf returns the state of a run, which it creates on first use.
func (v *logVerifier) stateOf(run eventlog.Run) *runState {
	state := v.runs[run]
	if state == nil {
		state = &runState{Run: run}
		v.runs[run] = state
		v.runOrder = append(v.runOrder, state)
	}
	return state
}

// readLog reads to the end of the log, and then on to any erased event that was logged meanwhile. A prune
// logs that event before it purges, so this accounts for any message that was purged before it could be read.
func (v *logVerifier) readLog(ctx context.Context, log eventlog.Log) error {
	for {
		start := v.lastSeq
		if err := v.readToEnd(ctx, log); err != nil {
			return err
		}
		lastErasure, err := log.End(ctx, eventlog.Erasures)
		if err != nil {
			return err
		}
		madeProgress := v.lastSeq != start
		if lastErasure <= v.lastSeq || !madeProgress {
			return nil
		}
	}
}

// readToEnd reads the messages after lastSeq.
func (v *logVerifier) readToEnd(ctx context.Context, log eventlog.Log) error {
	for entry, err := range log.Entries(ctx, eventlog.Range{After: v.lastSeq}) {
		if err != nil {
			return err
		}
		v.messagesRead++
		v.lastSeq = entry.Seq
		switch {
		case entry.Event != nil:
			v.addEvent(entry.Event)
		case entry.Partial:
			v.stateOf(entry.Run).messages++
		default:
			v.foreignSeqs = append(v.foreignSeqs, entry.Seq)
		}
	}
	return nil
}

func (v *logVerifier) addEvent(event *tasklog.Event) {
	run := v.stateOf(eventlog.RunOf(event))
	err := v.chains.add(event)
	if isBreak(err) {
		err = nil // collectLosses reports the break, unless a repair accounts for it by then.
	}
	intact := err == nil
	aboutLoss := event.Type == tasklog.EventDamaged || event.Type == tasklog.EventRepaired
	if intact && aboutLoss && run.Run == eventlog.WholeLog {
		v.addWholeLogEvent(event)
		return
	}

	run.losses.add(event)
	if intact && event.Type == tasklog.EventErased {
		var erased stored.Erased
		if codec.Unmarshal(event.Data, &erased) == nil {
			run.markErased(&erased)
			return
		}
	}
	run.events++
	run.messages++
	if intact {
		err = run.checkManifest(event)
	}
	if err != nil && run.flaw == nil && run.erased == nil {
		run.flaw = &Flaw{Seq: event.Seq, Run: event.Run, What: err.Error()}
	}
}

// addWholeLogEvent takes a damaged or repaired event that is about the log itself.
func (v *logVerifier) addWholeLogEvent(event *tasklog.Event) {
	v.audit.LastDamageSeq = event.Seq
	if event.Type == tasklog.EventRepaired {
		v.repairedMessages += eventlog.AccountedBy(event)
		v.audit.Repairs++
		v.audit.Damage = ""
		return
	}
	var damaged stored.Damaged
	_ = codec.Unmarshal(event.Data, &damaged) // The damage is reported even if its cause cannot be read.
	v.audit.Damage = cmp.Or(damaged.Cause, "its cause is unknown")
}

// markErased takes the data of an erased event. Whatever was wrong with the run is erased with it.
func (r *runState) markErased(erased *stored.Erased) {
	if r.erased != nil {
		erased.Messages += r.erased.Messages
	}
	r.erased = erased
	r.unpurged = r.messages
	r.flaw = nil
}

// checkManifest returns an error if the manifest ends the run at this event, but with another chain.
func (r *runState) checkManifest(event *tasklog.Event) error {
	isManifestHead := !event.Type.FromService() && event.Ordinal == r.manifest.Events
	if isManifestHead && event.Chain != r.manifest.Chain {
		return fmt.Errorf("its chain at event %d is not the manifest's, so it was rewritten or recorded anew", event.Ordinal)
	}
	return nil
}

// finish completes the audit of a log whose last sequence is lastSeq.
func (v *logVerifier) finish(lastSeq uint64) *Audit {
	var purged uint64
	for _, run := range v.runOrder {
		v.finishRun(run)
		if run.erased != nil {
			purged += run.erased.Messages - min(run.unpurged, run.erased.Messages)
		}
	}

	audit := &v.audit
	if v.foreignSeqs != nil {
		what := fmt.Sprintf("it is the first of %d messages in the log that belong to no run", len(v.foreignSeqs))
		audit.Flaws = append(audit.Flaws, &Flaw{Seq: v.foreignSeqs[0], What: what})
	}
	gone := lastSeq - v.messagesRead
	accounted := purged + v.repairedMessages
	switch {
	case gone > accounted:
		audit.Missing = gone - accounted
		what := fmt.Sprintf("messages are missing from the log: %d are gone, and pruning accounts for %d", gone-v.repairedMessages, purged)
		audit.prependFlaw(&Flaw{What: what})
	case audit.Damage != "":
		audit.prependFlaw(&Flaw{Seq: audit.LastDamageSeq, What: "damage was found: " + audit.Damage})
	}
	return audit
}

// finishRun adds a run's counts, losses and first flaw to the audit.
func (v *logVerifier) finishRun(run *runState) {
	head := v.chains.head(run.Run)
	if run.erased != nil {
		// The erased event keeps the head, so a pruned run can still be compared with a manifest.
		head = Head{Run: run.Run, Events: run.erased.Events, Chain: run.erased.Chain}
		v.audit.Pruned++
		if run.messages > 0 {
			v.audit.Unfinished++
		}
	} else {
		if head.Events > 0 {
			v.audit.Runs++
			v.audit.Events += run.events
		}
		v.collectLosses(run)
	}

	// A run may have grown since the manifest was made, but it may not have shrunk or changed.
	shrunk := head.Events < run.manifest.Events
	changed := head.Events == run.manifest.Events && head.Chain != run.manifest.Chain
	if run.flaw == nil && (shrunk || changed) {
		run.flaw = &Flaw{What: describeMismatch(run.manifest, head)}
	}
	if run.flaw != nil {
		v.audit.Flaws = append(v.audit.Flaws, run.flaw)
	}
}

// collectLosses adds a run's loss and its unrepaired breaks to the audit. The first of those breaks becomes
// the run's flaw, unless it has an earlier one.
func (v *logVerifier) collectLosses(run *runState) {
	if loss := run.losses.loss(run.Run); loss != nil {
		v.audit.Losses = append(v.audit.Losses, loss)
	}
	breaks := v.chains.breaks[run.Run]
	if len(breaks) == 0 {
		return
	}
	v.audit.Breaks = append(v.audit.Breaks, breaks...)
	if run.flaw == nil || breaks[0].Seq < run.flaw.Seq {
		run.flaw = breaks[0].flaw()
	}
}
