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

// The cache always keeps the minCachedSessions most recently used sessions, whatever their size. Beyond
// those it keeps only open sessions, and only within the other two limits.
const (
	minCachedSessions = 64
	maxCachedSessions = 1024
	maxCachedRecords  = 16_000
)

// session is the fold's state of a session, with what is needed to store it.
type session struct {
	*fold.Session
	id     string
	layout views.Layout
	// dirty is true exactly if the session is in its cache's dirty list.
	dirty bool
	// refolded is true if the state was folded afresh since it was saved. The store may then hold records
	// that the state no longer has.
	refolded bool
}

// save returns the records to write. A record without a value is to be removed.
func (s *session) save() []fold.Record {
	records := s.Save()
	if !s.refolded {
		return records
	}
	s.refolded = false
	obsolete := maps.Clone(s.layout)
	for _, record := range records {
		delete(obsolete, record.Key)
	}
	for _, key := range slices.Sorted(maps.Keys(obsolete)) {
		records = append(records, fold.Record{Key: key})
	}
	return records
}

// sessionCache holds the recently used sessions of one generation. It evicts only after a commit, so a
// change is never dropped.
type sessionCache struct {
	store views.Store
	// byID points into recent.
	byID map[string]*list.Element
	// recent holds each *session, the most recently used first.
	recent list.List
	// dirty lists the sessions that have changed since the last commit.
	dirty []*session
	// created is nil unless the store began empty. Then it holds every session that the store can have,
	// so that no other needs to be looked up.
	created map[string]bool
}

func newSessionCache(store views.Store) *sessionCache {
	return &sessionCache{store: store, byID: map[string]*list.Element{}}
}

// assumeEmptyStore tells a new cache that its store is empty, which saves a request for each new session.
func (c *sessionCache) assumeEmptyStore() { c.created = map[string]bool{} }

// load returns a session from the cache or the store. A session that neither has is empty.
func (c *sessionCache) load(ctx context.Context, id string) (*session, error) {
	if element := c.byID[id]; element != nil {
		c.recent.MoveToFront(element)
		return element.Value.(*session), nil
	}
	knownToBeNew := c.created != nil && !c.created[id]
	if knownToBeNew {
		c.created[id] = true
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

func (c *sessionCache) add(s *session) *session {
	c.byID[s.id] = c.recent.PushFront(s)
	return s
}

// loadForUpdate is like load, and makes the session part of the next commit.
func (c *sessionCache) loadForUpdate(ctx context.Context, id string) (*session, error) {
	s, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if !s.dirty {
		s.dirty = true
		c.dirty = append(c.dirty, s)
	}
	return s, nil
}

// replace gives a session another state, and makes it part of the next commit. It does not decode the
// session's stored records, so it works even if an interrupted commit has left them inconsistent.
func (c *sessionCache) replace(ctx context.Context, id string, state *fold.Session) error {
	if c.byID[id] == nil {
		layout, err := c.store.Layout(ctx, id)
		if err != nil {
			return err
		}
		c.add(&session{id: id, layout: layout})
	}
	s, err := c.loadForUpdate(ctx, id)
	if err != nil {
		return err
	}
	s.Session = state
	s.refolded = true
	return nil
}

// markCommitted records that every change has been stored, and evicts the sessions that exceed the limits.
func (c *sessionCache) markCommitted() {
	for _, s := range c.dirty {
		s.dirty = false
	}
	c.dirty = nil

	// These count the session at hand and all that were used more recently.
	var sessions, records int
	for element := c.recent.Front(); element != nil; {
		next := element.Next()
		s := element.Value.(*session)
		sessions++
		records += len(s.layout)
		withinLimits := sessions <= maxCachedSessions && records <= maxCachedRecords
		keep := sessions <= minCachedSessions || (withinLimits && s.Open())
		if !keep {
			c.recent.Remove(element)
			delete(c.byID, s.id)
		}
		element = next
	}
}
