// Package server answers queries over NATS from an index of the serving generation.
// It changes no view, so any number may run on one log.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/protocol"

	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// waitBound is the longest that a read waits for the views to catch up, and a watch for a change.
const waitBound = 5 * time.Second

// Config is the settings of a service.
type Config struct {
	Logger *slog.Logger
	// Local is nil unless the NATS server runs in this process.
	Local *LocalStore
}

// LocalStore is api.LocalStore, which describes the fields.
type LocalStore struct {
	Dir, Snapshot string
	Space         func() (free, reserved uint64)
	WriteError    func() error
	AroundLoad    func(load func())
}

type service struct {
	Config
	js      jetstream.JetStream
	log     eventlog.Log
	control control.Store
	// look asks for the serving generation to be looked up.
	look  chan struct{}
	meter meter
	// unserved is true in a command that only borrows the code of status, and may lack a service's permissions.
	unserved bool

	mu    sync.Mutex
	index *index.Index
	// swapped is closed and replaced when index is.
	swapped chan struct{}
}

// Run answers queries until ctx ends.
func Run(ctx context.Context, js jetstream.JetStream, config Config) error {
	s := &service{
		Config: config, js: js, log: eventlog.Open(js), control: control.Open(js),
		look: make(chan struct{}, 1), swapped: make(chan struct{}),
	}
	type raw = json.RawMessage
	stop, err := protocol.Serve(ctx, js.Conn(), "tasklog",
		protocol.Method[protocol.ListRequest, index.TaskList](protocol.List).Handle(s.list),
		protocol.Method[protocol.RunsRequest, index.RunList](protocol.Runs).Handle(s.runs),
		protocol.Method[protocol.ChangesRequest, index.ChangePage](protocol.Changes).Handle(s.changes),
		protocol.Method[protocol.EndingsRequest, index.EndingList](protocol.Endings).Handle(s.endings),
		protocol.Method[protocol.Ref, raw](protocol.Get).Handle(s.getter((*index.Index).Task)),
		protocol.Method[protocol.Ref, raw](protocol.Run).Handle(s.getter((*index.Index).Run)),
		protocol.Method[protocol.Ref, raw](protocol.Session).Handle(s.getter((*index.Index).Session)),
		protocol.Count.Handle(s.tally),
		protocol.Stats.Handle(s.stats),
		protocol.Control.Handle(s.controlTask),
		protocol.Room.Handle(s.room),
		protocol.Status.Handle(s.status),
	)
	if err != nil {
		return err
	}
	defer stop()
	defer s.saveSnapshot()
	return s.keepIndex(ctx)
}

func (s *service) current() (*index.Index, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index, s.swapped
}

var errNoViews = protocol.ErrUnavailable.Withf("the views are still being loaded or built; try again, or see `tasklog status`")

// await returns the index once ready holds for it, or as it is when the wait has run out.
func (s *service) await(ctx context.Context, ready func(*index.Index, views.Checkpoint) (bool, error)) (*index.Index, error) {
	bound := time.NewTimer(waitBound)
	defer bound.Stop()
	for {
		x, swapped := s.current()
		var moved <-chan struct{}
		if x != nil {
			var checkpoint views.Checkpoint
			checkpoint, moved = x.Checkpoint()
			if ok, err := ready(x, checkpoint); ok || err != nil {
				return x, err
			}
		}
		select {
		case <-moved:
		case <-swapped:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-bound.C:
			if x == nil {
				return nil, errNoViews
			}
			return x, nil
		}
	}
}

// caughtUp returns the index once it holds all that the log holds now, so that reads see earlier
// writes. Past the bound it says how far behind that is.
func (s *service) caughtUp(ctx context.Context) (x *index.Index, behind uint64, err error) {
	// Views that are ahead of the log are those of a log that has lost its tail, and are about to be replaced.
	var earlier views.Checkpoint
	outdated, _ := s.current()
	if outdated != nil {
		earlier, _ = outdated.Checkpoint()
	}
	info, err := s.log.Info(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, 0, errNoViews
	} else if err != nil {
		return nil, 0, err
	}
	serving, _, err := views.Serving.Get(ctx, s.control)
	if err != nil {
		return nil, 0, err
	}
	if x, _ := s.current(); x == nil || x.Generation.Name != serving.Name {
		s.lookAgain()
	}
	last := info.State.LastSeq
	if earlier.Seq < last || earlier.Seq == last && (last == 0 || earlier.Stored.Equal(info.State.LastTime)) {
		outdated = nil
	}
	x, err = s.await(ctx, func(x *index.Index, checkpoint views.Checkpoint) (bool, error) {
		behind = last - min(last, checkpoint.Reached())
		return behind == 0 && x != outdated && (x.Generation.Name == serving.Name || x.Generation.BuiltAt.After(serving.BuiltAt)), nil
	})
	return x, behind, err
}

func (s *service) list(ctx context.Context, request protocol.ListRequest) (page index.TaskList, err error) {
	x, behind, err := s.caughtUp(ctx)
	if err == nil {
		page, err = x.List(ctx, request)
	}
	page.Behind = behind
	return page, err
}

func (s *service) runs(ctx context.Context, request protocol.RunsRequest) (page index.RunList, err error) {
	x, behind, err := s.caughtUp(ctx)
	if err == nil {
		page, err = x.Runs(ctx, request)
	}
	page.Behind = behind
	return page, err
}

func (s *service) tally(ctx context.Context, request protocol.CountRequest) (reply tasklog.TaskCounts, err error) {
	x, behind, err := s.caughtUp(ctx)
	if err == nil {
		reply = x.CountTasks(request.Runs)
	}
	reply.Behind = behind
	return reply, err
}

func (s *service) stats(ctx context.Context, request protocol.StatsRequest) (reply tasklog.Stats, err error) {
	x, behind, err := s.caughtUp(ctx)
	if err == nil {
		reply, err = x.Stats(request)
	}
	reply.Behind = behind
	return reply, err
}

func (s *service) getter(get func(*index.Index, context.Context, string) (json.RawMessage, error)) func(context.Context, protocol.Ref) (json.RawMessage, error) {
	return func(ctx context.Context, ref protocol.Ref) (json.RawMessage, error) {
		x, behind, err := s.caughtUp(ctx)
		if err != nil {
			return nil, err
		}
		view, err := get(x, ctx, ref.ID)
		if behind > 0 && errors.Is(err, protocol.ErrNotFound) {
			err = protocol.ErrNotFound.Withf("%v, but the views are %d events behind the log", err, behind)
		}
		return view, err
	}
}

func (s *service) changes(ctx context.Context, request protocol.ChangesRequest) (page index.ChangePage, err error) {
	// A cursor of another generation may come from a service that has switched before this one.
	x, _ := s.current()
	if x == nil || !request.Wait || !x.IsOwnCursor(request.Cursor) {
		if _, _, err := s.caughtUp(ctx); err != nil {
			return page, err
		}
		request.Wait = false
	}
	page.Cursor = request.Cursor
	_, err = s.await(ctx, func(x *index.Index, _ views.Checkpoint) (done bool, err error) {
		page, err = x.Changes(ctx, &request.Filter, page.Cursor)
		return !request.Wait || len(page.Changes) > 0, err
	})
	return page, err
}

func (s *service) endings(ctx context.Context, request protocol.EndingsRequest) (page index.EndingList, err error) {
	x, _, err := s.caughtUp(ctx)
	if err != nil {
		return page, err
	}
	// Endings are keyed by sequence, and those of a lost tail would move a position past new ones.
	checkpoint, _ := x.Checkpoint()
	if err := s.log.CheckMessage(ctx, checkpoint.Seq, checkpoint.Stored); errors.Is(err, eventlog.ErrChanged) {
		return page, errNoViews
	} else if err != nil {
		return page, err
	}
	_, err = s.await(ctx, func(x *index.Index, _ views.Checkpoint) (done bool, err error) {
		page, err = x.Endings(ctx, request)
		return !request.Wait || len(page.Endings) > 0, err
	})
	return page, err
}

// pause waits before a retry, unless it is asked to look again first.
func (s *service) pause(ctx context.Context) {
	select {
	case <-s.look:
	case <-ctx.Done():
	case <-time.After(stream.IdleAfter):
	}
}

func (s *service) lookAgain() {
	select {
	case s.look <- struct{}{}:
	default:
	}
}
