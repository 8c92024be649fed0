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

	"github.com/tasklog-dev/tasklog/internal/codec"
	"github.com/tasklog-dev/tasklog/internal/stored"
	"github.com/tasklog-dev/tasklog/internal/stream"
	"github.com/tasklog-dev/tasklog/internal/views"
)

// Index is safe for concurrent use, but only one goroutine may call Follow.
type Index struct {
	Generation views.Generation
	store      views.Store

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

// Follow reads the generation's stream until ctx ends or the read fails. It can be called again.
func (x *Index) Follow(ctx context.Context) error {
	reader, err := stream.Read(ctx, x.store.JS, x.store.Name, "", x.revision+1)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		msg, err := reader.Next()
		if errors.Is(err, stream.ErrIdle) {
			continue
		} else if err != nil {
			return fmt.Errorf("follow %s: %w", x.store.Name, err)
		}
		// The projector finds damage too, and replaces the generation. Until then the rest serves.
		if err := x.take(ctx, &msg); err != nil && !errors.Is(err, views.ErrSuperseded) && !errors.Is(err, views.ErrDamaged) {
			return fmt.Errorf("index %s: %w", msg.Subject, err)
		}
	}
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
