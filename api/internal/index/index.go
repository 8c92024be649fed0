// Package index answers queries over one generation of views.
//
// It keeps a small row for each task in memory, and follows the generation's stream to stay up to
// date. Views themselves are fetched from the stream, but for the latest, which every watcher wants.
package index

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// Index is safe for concurrent use, but only one goroutine may call Follow.
type Index struct {
	Generation views.Generation
	store      views.Store
	// OnDamage, if set before the index is used, is told whenever it meets a damaged or missing record.
	OnDamage func(error)

	mu sync.RWMutex
	*table
	// revision is the sequence of the last message read.
	revision uint64
	// checkpoint is the latest one up to which the index holds everything.
	checkpoint views.Checkpoint
	recent     recent
	// moved is closed and replaced whenever the index has reached a checkpoint.
	moved chan struct{}
}

// New returns an empty index of a generation.
func New(store views.Store, generation views.Generation) *Index {
	return &Index{Generation: generation, store: store, table: newTable(0), moved: make(chan struct{})}
}

// Checkpoint returns how much of the log the index holds, and a channel that closes when that changes.
// Its revision is 0 until the index has loaded.
func (x *Index) Checkpoint() (views.Checkpoint, <-chan struct{}) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.checkpoint, x.moved
}

// ErrDiverged means that the stream no longer holds what the index has read, as after a restore.
var ErrDiverged = errors.New("the views have gone back to an earlier state")

// Follow reads the generation's stream until ctx ends or the read fails. It can be called again, unless
// the error is [ErrDiverged].
func (x *Index) Follow(ctx context.Context) error {
	if own, _ := x.Checkpoint(); own.Revision > 0 {
		latest, err := x.store.Checkpoint(ctx)
		if err != nil {
			return err
		}
		if !latest.Follows(own.Mark()) {
			return ErrDiverged
		}
	}
	reader, err := stream.Read(ctx, x.store.JS, x.store.Name, "", x.revision+1)
	if err != nil {
		return err
	}
	defer reader.Close()
	// A consumer passes over a damaged message in silence, or stops at it. So a reading from the start
	// counts the messages up to its first checkpoint, which knows how many there must be.
	counting := x.revision == 0
	for count := uint64(0); ; {
		msg, err := reader.Next()
		if errors.Is(err, stream.ErrIdle) {
			if counting {
				x.checkIdle(ctx)
			}
			continue
		} else if err != nil {
			return fmt.Errorf("follow %s: %w", x.store.Name, err)
		}
		// Until the projector has replaced a damaged generation, the rest of it serves.
		switch err := x.take(ctx, &msg); {
		case errors.Is(err, views.ErrDamaged):
			_ = x.reportDamage(err)
		case err != nil && !errors.Is(err, views.ErrSuperseded):
			return fmt.Errorf("index %s: %w", msg.Subject, err)
		}
		if counting && x.store.IsCheckpoint(&msg) {
			counting = false
			if checkpoint, _ := views.ParseCheckpoint(&msg); count < checkpoint.Messages {
				_ = x.reportDamage(fmt.Errorf("%w: %d of their records cannot be read", views.ErrDamaged, checkpoint.Messages-count))
			}
		}
		count++
	}
}

// checkIdle is for a reader that has gone silent before the checkpoint that every generation has.
func (x *Index) checkIdle(ctx context.Context) {
	if _, err := x.store.State(ctx); err == nil {
		_ = x.reportDamage(fmt.Errorf("%w: they cannot be read past revision %d", views.ErrDamaged, x.revision))
	}
}

// reportDamage passes on damage, and returns the error for a query that has met it.
func (x *Index) reportDamage(err error) error {
	if x.OnDamage != nil {
		x.OnDamage(err)
	}
	return protocol.ErrUnavailable.Withf("%v; they are being rebuilt", err)
}

func (x *Index) take(ctx context.Context, msg *stream.Message) error {
	if x.store.IsCheckpoint(msg) {
		checkpoint, err := views.ParseCheckpoint(msg)
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.revision = msg.Seq; err == nil && checkpoint.Unfinished == nil {
			x.checkpoint = checkpoint
		}
		close(x.moved)
		x.moved = make(chan struct{})
		return err
	}

	at, ok := x.store.Address(msg.Subject)
	kind, name, _ := strings.Cut(at.Key, ".")
	put := putters[kind]
	if !ok || at.Page > 0 || put == nil {
		return nil
	}
	value, err := x.store.Value(ctx, msg)
	if err != nil {
		return err
	}
	if err := put(x, at.Session, name, value, msg.Seq); err != nil {
		return fmt.Errorf("%w: %w", views.ErrDamaged, err)
	}
	return nil
}

// putters take a record of each kind. An empty value means that the record is gone.
var putters = map[string]func(x *Index, session, name string, value []byte, revision uint64) error{
	stored.KindTask:    (*Index).putTaskRecord,
	stored.KindRun:     (*Index).putRunRecord,
	stored.KindSession: (*Index).putSessionRecord,
}

// rawRecord is a record with its view left as JSON.
type rawRecord struct {
	View json.RawMessage `json:"view"`
	Meta stored.TaskMeta `json:"meta"`
}

func (x *Index) putTaskRecord(session, name string, value []byte, revision uint64) error {
	var raw rawRecord
	var record stored.Task
	if len(value) > 0 {
		if err := errors.Join(codec.Unmarshal(value, &raw), codec.Unmarshal(raw.View, &record.View)); err != nil {
			return err
		}
		record.Meta = raw.Meta
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.revision = revision
	id, _ := parseID(name) // putTask checks the id, and removing a wrong one does no harm
	if old := x.byID[id]; old != nil {
		x.recent.drop(old.revision)
	}
	if len(value) == 0 {
		x.removeTask(session, id, revision)
		return nil
	}
	x.recent.add(revision, &raw)
	return x.putTask(&record, revision)
}

func (x *Index) putRunRecord(session, name string, value []byte, revision uint64) error {
	var record stored.Run
	if len(value) > 0 {
		if err := codec.Unmarshal(value, &record); err != nil {
			return err
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.revision = revision
	if len(value) == 0 {
		delete(x.runs, name)
		return nil
	}
	r := x.run(session, name)
	r.fill(&record.View)
	r.revision = revision
	return nil
}

func (x *Index) putSessionRecord(session, _ string, value []byte, revision uint64) error {
	var record stored.Session
	if len(value) > 0 {
		if err := codec.Unmarshal(value, &record); err != nil {
			return err
		}
	}
	current := make([]uint64, len(record.View.Current))
	for i, id := range record.View.Current {
		current[i], _ = parseID(id) // a wrong id matches no task
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.revision = revision
	x.session(session).current = current
	return nil
}
