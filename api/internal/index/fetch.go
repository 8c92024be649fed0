package index

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

const (
	// fetchConcurrency is how many views are fetched from the stream in parallel.
	fetchConcurrency = 32
	// replyOverhead is the bytes that a reply needs for its own fields, and viewOverhead for each view's.
	replyOverhead = 1024
	viewOverhead  = 160
)

// result is a record that a query has chosen. It copies what it needs from the table, so that the record
// can be fetched after the lock has been released.
type result struct {
	// id is the [tasklog.Task.ID], if the record is a task's.
	id string
	// session and key locate the record. Both are empty for a removal, which has no record.
	session, key string
	// revision is the one that the table had for the record when it was chosen.
	revision uint64
	// sameAs is the id of the original, if the task is a copy.
	sameAs string
	// cached is nil unless the cache had the record.
	cached *cachedRecord

	// record is nil until it is fetched. It stays nil if it has been deleted.
	record *rawRecord
	// superseded is true if the record had changed again by the time it was fetched.
	superseded bool
}

// taskResult must be called with the lock held.
func (x *Index) taskResult(r *row) *result {
	chosen := &result{
		id:       formatID(r.id),
		session:  r.session.id,
		key:      r.recordKey(),
		revision: r.revision,
		cached:   x.cache.byRevision[r.revision],
	}
	if r.isCopy() {
		chosen.sameAs = formatID(r.original.id)
	}
	return chosen
}

// runResult must be called with the lock held.
func runResult(r *run) *result {
	return &result{session: r.session.id, key: stored.KindRun + "." + r.id, revision: r.revision}
}

// removalResult tells a watcher, as of a revision, to drop a task.
func removalResult(r *row, revision uint64) *result {
	return &result{id: formatID(r.id), revision: revision}
}

// needsFetch reports whether the record must still be read.
func (r *result) needsFetch() bool {
	isRemoval := r.key == ""
	return !isRemoval && r.record == nil
}

// replySize returns about how many bytes a fetched result takes in a reply.
func (r *result) replySize() int {
	if r.record == nil {
		return viewOverhead
	}
	return viewOverhead + len(r.record.View)
}

// fetch gets the records of as many leading results as fit in one NATS message, and returns their number.
// The first result counts as fitting however large it is, so that paging always makes progress.
// The caller must not hold the lock.
func (x *Index) fetch(ctx context.Context, results []*result) (int, error) {
	room := stream.MaxData(x.store.JS.Conn()) - replyOverhead
	for start := 0; start < len(results); start += fetchConcurrency {
		batch := results[start:min(start+fetchConcurrency, len(results))]
		if err := x.fetchBatch(ctx, batch); err != nil {
			return 0, err
		}
		for i, fetched := range batch {
			room -= fetched.replySize()
			if room < 0 {
				return max(start+i, 1), nil
			}
		}
	}
	return len(results), nil
}

func (x *Index) fetchBatch(ctx context.Context, batch []*result) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, chosen := range batch {
		if chosen.needsFetch() {
			group.Go(func() error { return x.fetchOne(ctx, chosen) })
		}
	}
	return group.Wait()
}

func (x *Index) fetchOne(ctx context.Context, chosen *result) (err error) {
	if chosen.cached != nil {
		chosen.record, err = chosen.cached.decode()
	} else {
		err = x.readRecord(ctx, chosen)
	}
	if err != nil {
		return err
	}
	if chosen.record == nil || chosen.sameAs == "" {
		return nil
	}
	return chosen.addSameAs()
}

// readRecord sets the result's record to its latest value in the stream.
func (x *Index) readRecord(ctx context.Context, chosen *result) error {
	value, revision, err := x.store.Get(ctx, chosen.session, chosen.key)
	if err == nil && revision == 0 {
		// Even a deleted record leaves an empty message behind.
		err = fmt.Errorf("%w: the record %s is missing", views.ErrDamaged, chosen.key)
	}
	if errors.Is(err, views.ErrDamaged) {
		return x.reportDamage(err)
	}
	if err != nil {
		return err
	}
	chosen.superseded = revision != chosen.revision
	if len(value) == 0 {
		return nil
	}
	chosen.record, err = decodeRecord(value)
	if err != nil {
		return fmt.Errorf("decode %s: %w", chosen.key, err)
	}
	return nil
}

// addSameAs sets [tasklog.Task.SameAs], which no stored view has because only the index sees across
// sessions. It makes a new record, since the cache may share the old one.
func (r *result) addSameAs() error {
	var view tasklog.Task
	if err := codec.Unmarshal(r.record.View, &view); err != nil {
		return fmt.Errorf("decode %s: %w", r.key, err)
	}
	view.SameAs = r.sameAs
	r.record = &rawRecord{View: codec.MustMarshal(&view), Meta: r.record.Meta}
	return nil
}

// viewsOf returns the views of fetched results, without those that have been deleted. It never returns nil.
func viewsOf(results []*result) []json.RawMessage {
	found := make([]json.RawMessage, 0, len(results))
	for _, fetched := range results {
		if fetched.record != nil {
			found = append(found, fetched.record.View)
		}
	}
	return found
}
