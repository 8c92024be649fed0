package projector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// errViewsGone follows a wipe, or a start at which the daemon has deleted damaged views.
var errViewsGone = errors.New("the views were deleted")

// isDamage reports whether an error calls for a rebuild.
func isDamage(err error) bool {
	return errors.Is(err, errViewsGone) || errors.Is(err, views.ErrDamaged) || errors.Is(err, eventlog.ErrChanged)
}

// inspect checks that neither stream has changed behind the projector's back. NATS cuts a damaged
// block and issues its sequences again without telling its clients. It returns the log's last sequence.
func (f *folder) inspect(ctx context.Context) (lastSeq uint64, err error) {
	if err := f.store.Inspect(ctx, f.checkpoint); err != nil {
		return 0, err
	}
	if err := f.log.CheckMessage(ctx, f.checkpoint.Seq, f.checkpoint.Stored); err != nil {
		return 0, err
	}
	state, err := f.log.State(ctx)
	if err != nil {
		return 0, err
	}
	lost, err := f.losses(ctx, state)
	if err == nil && lost > f.checkpoint.Lost {
		err = fmt.Errorf("%w: %s", eventlog.ErrChanged, describeLosses(lost-f.checkpoint.Lost))
	}
	return state.LastSeq, err
}

func describeLosses(count uint64) string {
	return fmt.Sprintf("%d of its messages are gone or unreadable, and were not pruned", count)
}

// losses counts the sequences of the log that are empty or could not be read, and that no erasure and
// no repair accounts for.
func (f *folder) losses(ctx context.Context, state jetstream.StreamState) (uint64, error) {
	missing := max(state.LastSeq-state.Msgs, f.checkpoint.Skipped)
	accounted := f.checkpoint.Accounted
	if missing > accounted+f.checkpoint.Lost {
		// The events that account for them may not have been folded yet.
		later, err := f.log.AccountedAfter(ctx, f.checkpoint.Seq)
		if err != nil {
			return 0, err
		}
		accounted += later
	}
	return missing - min(missing, accounted), nil
}

// noteDamage keeps, in the checkpoint, whether the log has damage that nobody has repaired.
func (f *folder) noteDamage(e *tasklog.Event) {
	f.checkpoint.Accounted += eventlog.AccountedBy(e)
	if e.Run != eventlog.WholeLog.ID {
		return
	}
	switch e.Type {
	case tasklog.EventDamaged:
		var damaged stored.Damaged
		_ = codec.Unmarshal(e.Data, &damaged) // the event matters more than its cause
		f.checkpoint.Damage = &views.Damage{FoundAt: e.Time, Cause: damaged.Cause}
	case tasklog.EventRepaired:
		f.checkpoint.Damage = nil
		f.checkpoint.Lost = 0
	}
}

var errDamagedReplica = errors.New("the log was read from a damaged replica")

func (a *active) replicaFindings() uint64 {
	if a.logKeeper == nil {
		return 0
	}
	return a.logKeeper.Findings()
}

// ruleOutReplica returns nil if what the log seems to have lost is not just missing from one replica.
// findings is what replicaFindings gave before the log was read.
func (a *active) ruleOutReplica(ctx context.Context, findings uint64) error {
	if a.logKeeper == nil {
		return nil
	}
	if err := a.logKeeper.Check(ctx); err != nil {
		return fmt.Errorf("compare the replicas of the log: %w", err)
	}
	if a.logKeeper.Findings() != findings {
		return errDamagedReplica
	}
	return nil
}

// evidence is what the serving generation knows of the log as it was. Nothing else can tell that the
// log has lost its tail, or which runs it has lost whole.
type evidence struct {
	store views.Store
	// lost counts the losses that were known when it was built.
	lost uint64
	// cause is set if the log no longer has the last event that it folded.
	cause string
	// findings is what [active.replicaFindings] gave at the time.
	findings uint64
	// runs holds its runs, once they have been read.
	runs map[eventlog.Run]tasklog.Run
}

func (r *rebuild) gatherEvidence(ctx context.Context) (*evidence, error) {
	if r.serving.Name == "" {
		return &evidence{findings: r.replicaFindings(), runs: map[eventlog.Run]tasklog.Run{}}, nil
	}
	v := &evidence{findings: r.replicaFindings(), store: views.Open(r.js, r.serving.Name)}
	checkpoint, err := v.store.Checkpoint(ctx)
	if err != nil && !isGone(err) {
		return nil, err
	}
	v.lost = checkpoint.Lost
	err = r.log.CheckMessage(ctx, checkpoint.Seq, checkpoint.Stored)
	if errors.Is(err, eventlog.ErrChanged) {
		v.cause = err.Error()
		return v, nil
	}
	return v, err
}

func isGone(err error) bool {
	return errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, views.ErrDamaged)
}

func (v *evidence) readRuns(ctx context.Context) (err error) {
	if v.runs == nil {
		v.runs, err = v.store.Runs(ctx)
	}
	if isGone(err) {
		return nil
	}
	return err
}

// logDamage ends a build. If the log has lost anything that it does not say yet, it logs that before the
// new views replace the better ones, so that the warning lasts until someone runs a repair.
func (r *rebuild) logDamage(ctx context.Context, f *folder, before *evidence) error {
	state, err := r.log.State(ctx)
	if err != nil {
		return err
	}
	lost, err := f.losses(ctx, state)
	if err != nil {
		return err
	}
	cause := before.cause
	if lost > before.lost || lost > 0 && f.checkpoint.Damage == nil {
		cause = strings.TrimPrefix(cause+"; "+describeLosses(lost), "; ")
	}
	if cause != "" {
		if err := r.ruleOutReplica(ctx, before.findings); err != nil {
			return err
		}
		r.Logger.Error("DAMAGE FOUND in the log; run `tasklog repair`", "damage", cause)
		msgs, err := r.damagedRuns(ctx, f.store, before)
		if err != nil {
			return err
		}
		msgs = append(msgs, r.log.ServiceMessages(eventlog.WholeLog, tasklog.EventDamaged, 0, codec.MustMarshal(stored.Damaged{Cause: cause}))...)
		if err := r.log.AppendAll(ctx, msgs); err != nil {
			return fmt.Errorf("log the damage (%s): %w", cause, err)
		}
		end, err := r.log.End(ctx, "")
		if err != nil {
			return err
		}
		if err := f.fold(ctx, end); err != nil {
			return err
		}
	}
	f.checkpoint.Lost = lost
	return f.commit(ctx)
}

// damagedRuns returns a damaged event for each run that the rebuilt views know less of.
func (r *rebuild) damagedRuns(ctx context.Context, rebuilt views.Store, before *evidence) ([]*nats.Msg, error) {
	if err := before.readRuns(ctx); err != nil {
		return nil, err
	}
	after, err := rebuilt.Runs(ctx)
	if err != nil {
		return nil, err
	}
	byRecording := func(a, b tasklog.Run) int { return cmp.Or(a.RecordedAt.Compare(b.RecordedAt), cmp.Compare(a.ID, b.ID)) }
	var msgs []*nats.Msg
	for _, was := range slices.SortedFunc(maps.Values(before.runs), byRecording) {
		run := eventlog.Run{Session: was.Session, ID: was.ID}
		now := after[run]
		if now.Events >= was.Events && now.Gaps <= was.Gaps {
			continue
		}
		if _, err := r.log.Last(ctx, run.ServiceSubject(tasklog.EventErased)); err == nil {
			continue
		} else if !errors.Is(err, stream.ErrNotFound) {
			return nil, err
		}
		damaged := stored.Damaged{Events: was.Events, Opened: stored.Opened{
			Source: was.Source, Input: was.Input, Labels: was.Labels, Host: was.Host, Folder: was.Folder, Commit: was.Commit,
		}}
		msgs = append(msgs, r.log.ServiceMessages(run, tasklog.EventDamaged, now.Events, codec.MustMarshal(damaged))...)
	}
	return msgs, nil
}

// freeBytes returns how much the store can still take. If no service can tell, there is no end to it.
func freeBytes(ctx context.Context, nc *nats.Conn) int {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	room, err := protocol.Room.CallHedged(ctx, nc, protocol.RoomRequest{})
	if err != nil {
		return math.MaxInt
	}
	return room.Free
}

// makeRoom checks that a second generation fits beside the serving one. If it does not, and that one
// is of no use, it is deleted first.
func (r *rebuild) makeRoom(ctx context.Context, before *evidence) error {
	if r.serving.Name == "" {
		return nil
	}
	state, err := before.store.State(ctx)
	if isGone(err) {
		return nil
	} else if err != nil {
		return err
	}
	free := uint64(freeBytes(ctx, r.js.Conn()))
	switch {
	case free > state.Bytes:
		return nil
	case r.pause != nil:
		return fmt.Errorf("%w for a second set of views: that needs %s, and %s are free; `tasklog prune` makes room",
			stream.ErrNoRoom, humanize.Bytes(state.Bytes), humanize.Bytes(free))
	}
	r.Logger.Warn("there is no room for two sets of views, so nothing can be read until the new ones are built")
	if err := before.readRuns(ctx); err != nil {
		return err
	}
	return before.store.Delete(ctx)
}
