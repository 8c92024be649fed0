package projector

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// session is the fold's state of a session, with what is needed to store it. Sessions share nothing, so
// the methods of different ones may run at the same time.
type session struct {
	// Session and layout are nil until the session has been loaded.
	*fold.Session
	layout views.Layout
	id     string
	// queue holds the events that have been read and not yet folded, in the order of the log.
	queue []*tasklog.Event
	// dirty is true exactly if the session is in its cache's dirty list.
	dirty bool
	// refolded is true if the state was folded afresh since it was saved. The store may then hold records
	// that the state no longer has.
	refolded bool
}

// load reads the session's state from a store, unless it has one. A session that the store lacks is empty.
func (s *session) load(ctx context.Context, store views.Store) error {
	if s.Session != nil {
		return nil
	}
	values, layout, err := store.Load(ctx, s.id)
	if err != nil {
		return err
	}
	records := make([]fold.Record, 0, len(values))
	for key, value := range values {
		records = append(records, fold.Record{Key: key, Value: value})
	}
	state, err := fold.Restore(s.id, records)
	if err != nil {
		return fmt.Errorf("%w: %w", views.ErrDamaged, err)
	}
	s.Session = state
	s.layout = layout
	return nil
}

// foldQueue loads the session if need be, and folds its queued events.
func (s *session) foldQueue(ctx context.Context, log eventlog.Log, store views.Store) error {
	if err := s.load(ctx, store); err != nil {
		return err
	}
	for _, e := range s.queue {
		if err := s.foldEvent(ctx, log, e); err != nil {
			return fmt.Errorf("apply event %d: %w", e.Seq, err)
		}
	}
	s.queue = nil
	return nil
}

func (s *session) foldEvent(ctx context.Context, log eventlog.Log, e *tasklog.Event) error {
	if err := history.Apply(ctx, log, s.Session, e); err != nil {
		return err
	}
	if s.NeedsRefold(e) {
		s.refolded = true // history.Apply has done the refold.
	}
	erasesKnownRun := e.Type == tasklog.EventErased && s.Run(e.Run) != nil
	if !erasesKnownRun {
		return nil
	}
	if len(s.View().Runs) == 1 {
		return s.refold(ctx, log, 0) // Nothing is left, so the log need not be read.
	}
	return s.refold(ctx, log, e.Seq)
}

// refold replaces the state with a fresh fold of the session's events up to the sequence until.
func (s *session) refold(ctx context.Context, log eventlog.Log, until uint64) (err error) {
	s.refolded = true
	if until == 0 { // history.Fold would take 0 to mean the whole log.
		s.Session = fold.NewSession(s.id)
		return nil
	}
	s.Session, err = history.Fold(ctx, log, s.id, until)
	return err
}

// sessionChanges is what a commit needs of a session.
type sessionChanges struct {
	// records are those to write. One without a value is to be removed.
	records []fold.Record
	pending []fold.Pending
}

// save returns what has changed since its last call.
func (s *session) save() sessionChanges {
	changes := sessionChanges{records: s.Save(), pending: s.Pending()}
	if !s.refolded {
		return changes
	}
	s.refolded = false
	obsolete := maps.Clone(s.layout)
	for _, record := range changes.records {
		delete(obsolete, record.Key)
	}
	for _, key := range slices.Sorted(maps.Keys(obsolete)) {
		changes.records = append(changes.records, fold.Record{Key: key})
	}
	return changes
}
