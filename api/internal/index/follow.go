package index

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// ErrDiverged means that the stream no longer holds what the index has read, as after a restore.
var ErrDiverged = errors.New("the views have gone back to an earlier state")

// Follow reads the generation's stream until ctx ends or the read fails. It can be called again, unless
// the error is [ErrDiverged].
func (x *Index) Follow(ctx context.Context) error {
	if err := x.checkNotDiverged(ctx); err != nil {
		return err
	}
	reader, err := stream.Read(ctx, x.store.JS, x.store.Name, "", x.revision+1)
	if err != nil {
		return err
	}
	defer reader.Close()

	// A consumer silently skips a damaged message, or stalls at it. To notice that, a read from the start
	// of the stream counts the messages before the first checkpoint, which says how many there must be.
	verifying := x.revision == 0
	var received uint64
	for {
		msg, err := reader.Next()
		if errors.Is(err, stream.ErrIdle) {
			if verifying {
				x.reportStall(ctx)
			}
			x.pause()
			continue
		}
		if err != nil {
			return fmt.Errorf("follow %s: %w", x.store.Name, err)
		}
		if err := x.applyOrSkip(ctx, &msg); err != nil {
			return fmt.Errorf("index %s: %w", msg.Subject, err)
		}
		if verifying && x.store.IsCheckpoint(&msg) {
			verifying = false
			x.verifyMessageCount(ctx, &msg, received)
		}
		received++
		if x.store.IsCheckpoint(&msg) {
			x.pause()
		}
	}
}

func (x *Index) pause() {
	if x.OnPause != nil {
		x.OnPause()
	}
}

// checkNotDiverged returns [ErrDiverged] if the stream's history does not include the index's checkpoint.
func (x *Index) checkNotDiverged(ctx context.Context) error {
	own, _ := x.Checkpoint()
	if own.Revision == 0 {
		return nil
	}
	latest, err := x.store.Checkpoint(ctx)
	if err != nil {
		return err
	}
	if !latest.Follows(own.Mark()) {
		return ErrDiverged
	}
	return nil
}

// reportStall is called when the reader goes idle before the checkpoint that every generation has.
// That is damage if the stream still answers, and otherwise only an outage.
func (x *Index) reportStall(ctx context.Context) {
	if _, err := x.store.State(ctx); err == nil {
		_ = x.reportDamage(fmt.Errorf("%w: they cannot be read past revision %d", views.ErrDamaged, x.revision))
	}
}

// verifyMessageCount reports damage if fewer messages came before a checkpoint than it says there are.
// Each message after the checkpoint may have replaced one of those, as in a batch that NATS tore.
func (x *Index) verifyMessageCount(ctx context.Context, checkpointMsg *stream.Message, received uint64) {
	checkpoint, _ := views.ParseCheckpoint(checkpointMsg) // applyOrSkip has reported any error
	if received >= checkpoint.Messages {
		return
	}
	missing := checkpoint.Messages - received
	if state, err := x.store.State(ctx); err != nil || checkpointMsg.Seq+missing > state.LastSeq {
		_ = x.reportDamage(fmt.Errorf("%w: %d of their records cannot be read", views.ErrDamaged, missing))
	}
}

// applyOrSkip applies a message, and returns only those errors that must end the read.
func (x *Index) applyOrSkip(ctx context.Context, msg *stream.Message) error {
	err := x.apply(ctx, msg)
	switch {
	case errors.Is(err, views.ErrDamaged):
		// The rest of a damaged generation serves until the projector has replaced it.
		_ = x.reportDamage(err)
		return nil
	case errors.Is(err, views.ErrSuperseded):
		// The record's newer value comes later in the stream.
		return nil
	}
	return err
}

// apply updates the index from one message. It ignores the kinds of record that queries do not use, and a
// record's further pages, which are read together with its first.
func (x *Index) apply(ctx context.Context, msg *stream.Message) error {
	if x.store.IsCheckpoint(msg) {
		return x.applyCheckpoint(msg)
	}
	address, isRecord := x.store.Address(msg.Subject)
	if !isRecord || address.Page > 0 {
		return nil
	}
	kind, name, _ := strings.Cut(address.Key, ".")
	applyRecord := recordAppliers[kind]
	if applyRecord == nil {
		return nil
	}
	value, err := x.store.Value(ctx, msg)
	if err != nil {
		return err
	}
	update := recordUpdate{session: address.Session, name: name, value: value, revision: msg.Seq}
	if err := applyRecord(x, update); err != nil {
		return fmt.Errorf("%w: %w", views.ErrDamaged, err)
	}
	return nil
}

// applyCheckpoint wakes those who wait for the index. It does not adopt a checkpoint in the middle of a
// commit of several batches, because some sessions' records are still to come.
func (x *Index) applyCheckpoint(msg *stream.Message) error {
	checkpoint, err := views.ParseCheckpoint(msg)
	isComplete := err == nil && checkpoint.Unfinished == nil

	x.mu.Lock()
	defer x.mu.Unlock()
	x.revision = msg.Seq
	if isComplete {
		x.checkpoint = checkpoint
	}
	close(x.advanced)
	x.advanced = make(chan struct{})
	return err
}

// recordUpdate is a new value of one record.
type recordUpdate struct {
	session string
	// name is the part of the record's key after its kind: the id of a task or a run.
	name string
	// value is empty if the record was deleted.
	value    []byte
	revision uint64
}

func (u recordUpdate) isDeletion() bool { return len(u.value) == 0 }

// recordAppliers holds a function for each kind of record that is indexed. Each decodes the record before it
// takes the lock, so that queries do not wait for the decoding.
var recordAppliers = map[string]func(*Index, recordUpdate) error{
	stored.KindTask:    (*Index).applyTask,
	stored.KindRun:     (*Index).applyRun,
	stored.KindSession: (*Index).applySession,
}

// rawRecord is a record with its view left as JSON. Only a task's record has Meta.
type rawRecord struct {
	View json.RawMessage `json:"view"`
	Meta stored.TaskMeta `json:"meta"`
}

func (x *Index) applyTask(update recordUpdate) error {
	var record stored.Task
	if !update.isDeletion() {
		if err := codec.Unmarshal(update.value, &record); err != nil {
			return err
		}
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.revision = update.revision
	id, _ := parseID(update.name) // putTask checks the id, and removing a wrong one does no harm
	if old := x.byID[id]; old != nil {
		x.cache.remove(old.revision)
	}
	if update.isDeletion() {
		x.removeTask(update.session, id, update.revision)
		return nil
	}
	x.cache.add(update.revision, update.value)
	return x.putTask(&record, update.revision)
}

func (x *Index) applyRun(update recordUpdate) error {
	var record stored.Run
	if !update.isDeletion() {
		if err := codec.Unmarshal(update.value, &record); err != nil {
			return err
		}
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.revision = update.revision
	if !update.isDeletion() {
		x.putRun(&record.View, update.revision, record.Cost...)
	} else if run := x.runs[update.name]; run != nil {
		x.detachRun(run)
	}
	return nil
}

// applySession keeps a deleted session, with an empty current list, because tombstones still point to it.
func (x *Index) applySession(update recordUpdate) error {
	var record stored.Session
	if !update.isDeletion() {
		if err := codec.Unmarshal(update.value, &record); err != nil {
			return err
		}
	}
	current := make([]uint64, len(record.View.Current))
	for i, id := range record.View.Current {
		current[i], _ = parseID(id) // a wrong id matches no task
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.revision = update.revision
	x.ensureSession(update.session).current = current
	return nil
}
