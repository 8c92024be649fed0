package projector

import (
	"container/list"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// The cache keeps the latest sessions whatever their size, and more of them while they are open and small.
const (
	minCachedSessions = 64
	maxCachedSessions = 1024
	maxCachedRecords  = 16_000
)

// session is a session's state, and how it lies in the store.
type session struct {
	*fold.Session
	id     string
	layout views.Layout
	dirty  bool
	// replaced is true if the state was folded afresh, so that stored records may be left over.
	replaced bool
}

// save returns the records to write. One without a value is to be removed.
func (s *session) save() []fold.Record {
	records := s.Save()
	if !s.replaced {
		return records
	}
	s.replaced = false
	leftOver := maps.Clone(s.layout)
	for _, record := range records {
		delete(leftOver, record.Key)
	}
	for _, key := range slices.Sorted(maps.Keys(leftOver)) {
		records = append(records, fold.Record{Key: key})
	}
	return records
}

// sessions caches the sessions of one generation.
type sessions struct {
	store views.Store
	byID  map[string]*list.Element
	// recent holds each *session, the most recently used first.
	recent list.List
	dirty  []*session
	// stored is set if the store began empty, and then holds every session that it can have.
	stored map[string]bool
}

func newSessions(store views.Store) *sessions {
	return &sessions{store: store, byID: map[string]*list.Element{}}
}

func (c *sessions) load(ctx context.Context, id string) (*session, error) {
	if element := c.byID[id]; element != nil {
		c.recent.MoveToFront(element)
		return element.Value.(*session), nil
	}
	if c.stored != nil && !c.stored[id] {
		c.stored[id] = true
		return c.add(&session{Session: fold.NewSession(id), id: id, layout: views.Layout{}}), nil
	}
	values, layout, err := c.store.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	records := make([]fold.Record, 0, len(values))
	for key, value := range values {
		records = append(records, fold.Record{Key: key, Value: value})
	}
	state, err := fold.Restore(id, records)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", views.ErrDamaged, err)
	}
	return c.add(&session{Session: state, id: id, layout: layout}), nil
}

func (c *sessions) add(s *session) *session {
	c.byID[s.id] = c.recent.PushFront(s)
	return s
}

// change returns a session that is to be part of the next commit.
func (c *sessions) change(ctx context.Context, id string) (*session, error) {
	s, err := c.load(ctx, id)
	if err == nil && !s.dirty {
		s.dirty = true
		c.dirty = append(c.dirty, s)
	}
	return s, err
}

// replace puts another state in the place of a session's, whose records need not fit together.
func (c *sessions) replace(ctx context.Context, id string, state *fold.Session) error {
	if c.byID[id] == nil {
		layout, err := c.store.Layout(ctx, id)
		if err != nil {
			return err
		}
		c.add(&session{id: id, layout: layout})
	}
	s, err := c.change(ctx, id)
	if err == nil {
		s.Session, s.replaced = state, true
	}
	return err
}

// saved notes a commit, and lets go of the sessions that have gone unused the longest.
func (c *sessions) saved() {
	for _, s := range c.dirty {
		s.dirty = false
	}
	c.dirty = nil
	count, records := 0, 0
	for element := c.recent.Front(); element != nil; {
		s, next := element.Value.(*session), element.Next()
		count, records = count+1, records+len(s.layout)
		if count > maxCachedSessions || count > minCachedSessions && (records > maxCachedRecords || !s.Open()) {
			c.recent.Remove(element)
			delete(c.byID, s.id)
		}
		element = next
	}
}
