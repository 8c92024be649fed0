package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Config holds the settings of a service.
type Config struct {
	// Logger must not be nil.
	Logger *slog.Logger
	// Local is nil unless the NATS server runs in this process.
	Local *LocalStore
	// Snapshot is the file in which the index is kept between starts, or empty.
	Snapshot string
	// SingleReplica turns off the warning about a log with one replica.
	SingleReplica bool
}

// LocalStore mirrors api.LocalStore, which documents the fields.
type LocalStore struct {
	Dir        string
	Space      func() (free, reserved uint64)
	WriteError func() error
}

type service struct {
	Config
	js      jetstream.JetStream
	log     eventlog.Log
	control control.Store
	// refresh wakes keepIndex, so that it looks up the serving generation at once.
	refresh     chan struct{}
	serverLimit serverLimitCache
	refusals    refusalTracker
	snapshot    snapshotFile
	// skipLimitProbe is true when a client computes the status itself. Its credentials may not allow the
	// requests that find the NATS server's storage limit.
	skipLimitProbe bool

	// mu guards the fields below.
	mu sync.Mutex
	// index answers the queries. It is nil until one has loaded, and after it has been withdrawn.
	index *index.Index
	// indexReplaced is closed and replaced whenever a new index is installed.
	indexReplaced chan struct{}
}

func newService(js jetstream.JetStream, config Config) *service {
	s := &service{
		Config:        config,
		js:            js,
		log:           eventlog.Open(js),
		control:       control.Open(js),
		refresh:       make(chan struct{}, 1),
		indexReplaced: make(chan struct{}),
	}
	s.snapshot = snapshotFile{service: s, path: config.Snapshot}
	return s
}

// Run answers queries until ctx ends.
func Run(ctx context.Context, js jetstream.JetStream, config Config) error {
	s := newService(js, config)
	stop, err := protocol.Serve(ctx, js.Conn(), "tasklog", s.endpoints()...)
	if err != nil {
		return err
	}
	defer stop()
	defer s.snapshot.close()
	return s.keepIndex(ctx)
}

// endpoints pairs each method with its handler. A method that returns views is converted to a reply type
// with the same JSON, in which the views are not decoded.
func (s *service) endpoints() []protocol.Endpoint {
	return []protocol.Endpoint{
		protocol.Method[protocol.ListRequest, index.TaskList](protocol.List).Handle(s.listTasks),
		protocol.Method[protocol.RunsRequest, index.RunList](protocol.Runs).Handle(s.listRuns),
		protocol.Method[protocol.ChangesRequest, index.ChangePage](protocol.Changes).Handle(s.changes),
		protocol.Method[protocol.NoticesRequest, index.EndingList](protocol.Notices).Handle(s.endings),
		protocol.Alerts.Handle(s.alerts),
		protocol.Method[protocol.Ref, json.RawMessage](protocol.Get).Handle(s.getTask),
		protocol.Method[protocol.Ref, json.RawMessage](protocol.Run).Handle(s.getRun),
		protocol.Method[protocol.Ref, json.RawMessage](protocol.Session).Handle(s.getSession),
		protocol.Count.Handle(s.countTasks),
		protocol.CountSessions.Handle(s.countSessions),
		protocol.Sources.Handle(s.listSources),
		protocol.Stats.Handle(s.stats),
		protocol.Metrics.Handle(s.figures),
		protocol.Control.Handle(s.controlTask),
		protocol.Room.Handle(s.room),
		protocol.Status.Handle(s.status),
	}
}

// currentIndex returns the index that answers, which may be nil, and a channel that closes when another is
// installed.
func (s *service) currentIndex() (*index.Index, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index, s.indexReplaced
}

// subtractOrZero returns a - b, or 0 if b is the greater.
func subtractOrZero(a, b uint64) uint64 { return a - min(a, b) }
