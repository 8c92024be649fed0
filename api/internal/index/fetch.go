package index

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

const (
	// maxRecentBytes and maxRecentViews bound the views that are kept in memory.
	maxRecentBytes = 8 << 20
	maxRecentViews = 4096
	// fetchAtOnce is how many views are fetched from the stream in parallel.
	fetchAtOnce = 32
)

// recent holds the latest records by revision.
type recent struct {
	records map[uint64]*rawRecord
	order   []uint64
	size    int
}

func (c *recent) add(revision uint64, record *rawRecord) {
	if c.records == nil {
		c.records = map[uint64]*rawRecord{}
	}
	c.records[revision], c.order, c.size = record, append(c.order, revision), c.size+len(record.View)
	for len(c.order) > maxRecentViews || c.size > maxRecentBytes && len(c.order) > 1 {
		c.drop(c.order[0])
		c.order = c.order[1:]
	}
}

func (c *recent) drop(revision uint64) {
	if record := c.records[revision]; record != nil {
		c.size -= len(record.View)
		delete(c.records, revision)
	}
}

// pick is a record that a query chose. It outlives the lock under which it was chosen.
type pick struct {
	id, session, key string
	revision         uint64
	sameAs           string
	// record is nil until it is fetched, and afterwards if it is gone.
	record *rawRecord
	// newer is true if the record had changed again by the time it was fetched.
	newer bool
}

// pick must be called with the lock held.
func (x *Index) pick(r *row) *pick {
	p := &pick{id: formatID(r.id), session: r.session.id, key: r.key(), revision: r.revision, record: x.recent.records[r.revision]}
	if r.original != nil {
		p.sameAs = formatID(r.original.id)
	}
	return p
}

// fetch gets the records of as many picks as fit in one message, and returns that many.
// It is at least one, however large.
func (x *Index) fetch(ctx context.Context, picks []*pick) (int, error) {
	const wrapping = 160 // what a reply adds to each view
	room := stream.MaxData(x.store.JS.Conn()) - 1024
	for from := 0; from < len(picks); from += fetchAtOnce {
		batch := picks[from:min(from+fetchAtOnce, len(picks))]
		group, ctx := errgroup.WithContext(ctx)
		for _, p := range batch {
			if p.key != "" && (p.record == nil || p.sameAs != "") {
				group.Go(func() error { return x.fetchOne(ctx, p) })
			}
		}
		if err := group.Wait(); err != nil {
			return 0, err
		}
		for i, p := range batch {
			if room -= wrapping; p.record != nil {
				room -= len(p.record.View)
			}
			if room < 0 {
				return max(from+i, 1), nil
			}
		}
	}
	return len(picks), nil
}

func (x *Index) fetchOne(ctx context.Context, p *pick) error {
	if p.record == nil {
		value, revision, err := x.store.Get(ctx, p.session, p.key)
		if err == nil && revision == 0 {
			err = fmt.Errorf("%w: the record %s is missing", views.ErrDamaged, p.key)
		}
		if errors.Is(err, views.ErrDamaged) {
			return x.reportDamage(err)
		} else if err != nil {
			return err
		}
		if p.newer = revision != p.revision; len(value) == 0 {
			return nil
		}
		p.record = &rawRecord{}
		if err := codec.Unmarshal(value, p.record); err != nil {
			return fmt.Errorf("decode %s: %w", p.key, err)
		}
	}
	if p.sameAs == "" {
		return nil
	}
	// Only the index knows of other sessions, so this one field is not in the stored view.
	var view tasklog.Task
	if err := codec.Unmarshal(p.record.View, &view); err != nil {
		return fmt.Errorf("decode %s: %w", p.key, err)
	}
	view.SameAs = p.sameAs
	p.record = &rawRecord{View: codec.MustMarshal(&view), Meta: p.record.Meta}
	return nil
}

func viewsOf(picks []*pick) []json.RawMessage {
	views := make([]json.RawMessage, 0, len(picks))
	for _, p := range picks {
		if p.record != nil {
			views = append(views, p.record.View)
		}
	}
	return views
}
