package projector

import (
	"context"
	"maps"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

const (
	// projectorSession is the session under which the projector stores a record of its own. No event
	// can have this session id.
	projectorSession = ""
	// pendingKey is the key of the record that holds [pendingSessions].
	pendingKey = "awake._"
)

// pendingSessions is the set of sessions that have a timer running on the [clock]. It is stored with the
// views, so that a projector that takes over finds those sessions without reading every view.
type pendingSessions struct {
	ids    map[string]struct{}
	layout views.Layout
	// changed is true if ids has changed since it was last loaded or saved.
	changed bool
}

func newPendingSessions() pendingSessions {
	return pendingSessions{ids: map[string]struct{}{}, layout: views.Layout{}}
}

// load reads the set from a store.
func (p *pendingSessions) load(ctx context.Context, store views.Store) error {
	values, layout, err := store.Load(ctx, projectorSession)
	if err != nil {
		return err
	}
	p.layout = layout
	value := values[pendingKey]
	if value == nil {
		return store.CheckAbsent(ctx, projectorSession, pendingKey)
	}
	var ids []string
	if err := codec.Unmarshal(value, &ids); err != nil {
		return err
	}
	for _, id := range ids {
		p.ids[id] = struct{}{}
	}
	return nil
}

// update puts a session in the set if it has pending runs, and takes it out otherwise.
func (p *pendingSessions) update(id string, runs []fold.Pending) {
	_, wasPending := p.ids[id]
	isPending := runs != nil
	if isPending == wasPending {
		return
	}
	p.changed = true
	if isPending {
		p.ids[id] = struct{}{}
	} else {
		delete(p.ids, id)
	}
}

// save returns the record to write, if the set has changed.
func (p *pendingSessions) save() (record fold.Record, changed bool) {
	if !p.changed {
		return fold.Record{}, false
	}
	p.changed = false
	ids := slices.Sorted(maps.Keys(p.ids))
	return fold.Record{Key: pendingKey, Value: codec.MustMarshal(ids)}, true
}
