package projector

import (
	"container/list"

	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// The cache always keeps the minCachedSessions most recently used sessions, whatever their size. Beyond
// those it keeps only open sessions, and only up to maxCachedRecords.
const (
	minCachedSessions = 64
	maxCachedRecords  = 16_000
)

// sessionCache holds the recently used sessions of one generation. It evicts only after a commit, so a
// change is never dropped.
type sessionCache struct {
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

func newSessionCache() *sessionCache {
	return &sessionCache{byID: map[string]*list.Element{}}
}

// assumeEmptyStore tells a new cache that its store is empty, which saves a request for each new session.
func (c *sessionCache) assumeEmptyStore() { c.created = map[string]bool{} }

// get returns the session with an id. It makes no request, so the session may not have been loaded.
func (c *sessionCache) get(id string) *session {
	if element := c.byID[id]; element != nil {
		c.recent.MoveToFront(element)
		return element.Value.(*session)
	}
	s := &session{id: id}
	knownToBeNew := c.created != nil && !c.created[id]
	if knownToBeNew {
		c.created[id] = true
		s.Session = fold.NewSession(id)
		s.layout = views.Layout{}
	}
	c.byID[id] = c.recent.PushFront(s)
	return s
}

// getForUpdate is like get, and makes the session part of the next commit.
func (c *sessionCache) getForUpdate(id string) *session {
	s := c.get(id)
	if !s.dirty {
		s.dirty = true
		c.dirty = append(c.dirty, s)
	}
	return s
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
		keep := sessions <= minCachedSessions || (records <= maxCachedRecords && s.Open())
		if !keep {
			c.recent.Remove(element)
			delete(c.byID, s.id)
		}
		element = next
	}
}
