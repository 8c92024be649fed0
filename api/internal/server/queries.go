package server

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

func (s *service) listTasks(ctx context.Context, request protocol.ListRequest) (index.TaskList, error) {
	idx, behind, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return index.TaskList{}, err
	}
	note, err := sourceCheck{wanted: request.Source, awaits: request.AwaitSources, behind: behind}.run(idx)
	if err != nil {
		return index.TaskList{}, err
	}
	page, err := idx.List(ctx, request)
	page.Note = note
	page.Behind = behind
	return page, err
}

func (s *service) listRuns(ctx context.Context, request protocol.RunsRequest) (index.RunList, error) {
	idx, behind, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return index.RunList{}, err
	}
	note, err := sourceCheck{wanted: request.Source, behind: behind}.run(idx)
	if err != nil {
		return index.RunList{}, err
	}
	page, err := idx.Runs(ctx, request)
	page.Note = note
	page.Behind = behind
	return page, err
}

func (s *service) countTasks(ctx context.Context, request protocol.CountRequest) (tasklog.TaskCounts, error) {
	idx, behind, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return tasklog.TaskCounts{}, err
	}
	counts := idx.CountTasks(request.Runs)
	counts.Behind = behind
	return counts, nil
}

func (s *service) countSessions(ctx context.Context, request protocol.CountSessionsRequest) (protocol.SessionCounts, error) {
	idx, _, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return protocol.SessionCounts{}, err
	}
	return protocol.SessionCounts{Tasks: idx.CountSessions(request.Sessions)}, nil
}

func (s *service) stats(ctx context.Context, request protocol.StatsRequest) (tasklog.Stats, error) {
	idx, behind, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return tasklog.Stats{}, err
	}
	note, err := sourceCheck{wanted: request.Source, behind: behind}.run(idx)
	if err != nil {
		return tasklog.Stats{}, err
	}
	stats, err := idx.Stats(request)
	stats.Note = note
	stats.Behind = behind
	return stats, err
}

func (s *service) getTask(ctx context.Context, ref protocol.Ref) (json.RawMessage, error) {
	return s.getView(ctx, (*index.Index).Task, ref.ID)
}

func (s *service) getRun(ctx context.Context, ref protocol.Ref) (json.RawMessage, error) {
	return s.getView(ctx, (*index.Index).Run, ref.ID)
}

func (s *service) getSession(ctx context.Context, ref protocol.Ref) (json.RawMessage, error) {
	return s.getView(ctx, (*index.Index).Session, ref.ID)
}

// viewGetter is a method of the index that returns the view that ref names.
type viewGetter func(idx *index.Index, ctx context.Context, ref string) (json.RawMessage, error)

// getView returns one view. If it finds none while the index is behind, its error says so, because the
// view may be yet to come.
func (s *service) getView(ctx context.Context, get viewGetter, ref string) (json.RawMessage, error) {
	idx, behind, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return nil, err
	}
	view, err := get(idx, ctx, ref)
	if behind > 0 && errors.Is(err, protocol.ErrNotFound) {
		return nil, protocol.ErrNotFound.Withf("%v, but the views are %d events behind the log", err, behind)
	}
	return view, err
}

// changes answers one request of a watch. A long poll with a cursor of this index's generation waits for
// a change. Any other request waits for the index to catch up instead, and is then answered at once.
func (s *service) changes(ctx context.Context, request protocol.ChangesRequest) (index.ChangePage, error) {
	// A cursor of another generation may come from a service that has switched before this one. Catching up
	// first spares that watcher a reset to older views.
	current, _ := s.currentIndex()
	waitForChange := request.Wait && current != nil && current.IsOwnCursor(request.Cursor) && canAllAppear(request.Source)
	if !waitForChange {
		if _, _, err := s.awaitCaughtUp(ctx); err != nil {
			return index.ChangePage{}, err
		}
	}

	// Each attempt goes on from the cursor of the one before, so no change is examined twice.
	var page index.ChangePage
	page.Cursor = request.Cursor
	answered, err := s.awaitIndex(ctx, func(idx *index.Index, _ views.Checkpoint) (done bool, err error) {
		page, err = idx.Changes(ctx, &request.Filter, page.Cursor)
		return !waitForChange || len(page.Changes) > 0, err
	})
	if err != nil {
		return page, err
	}
	page.Note, err = sourceCheck{wanted: request.Source, awaits: true}.run(answered)
	return page, err
}
