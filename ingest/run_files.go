package ingest

import (
	"errors"
	"sync"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/disk"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// maxAnnounced is how many sessions one process may announce. Each costs a search of the agent's folder.
const maxAnnounced = 1000

// announcedSessions records the sessions that a wrapped process only names in its output, because their tasks are
// in the agent's own files. Each gets a run for the process, which has its exit status, besides those of its files.
type announcedSessions struct {
	// sink must be safe for concurrent use.
	sink    appender.Sink
	options decode.Options
	// startedAt is a time just before the process started.
	startedAt time.Time

	sessions []*announcedSession
	// exited is closed once the process has ended, and reading waits for the last read of each session.
	exited  chan struct{}
	reading sync.WaitGroup
	// tooMany is true if a session was left out for maxAnnounced.
	tooMany bool
}

type announcedSession struct {
	files   disk.Wrapped
	process decode.ProcessRun
	// found is true once the session has a file, and with that a run for the process.
	found bool
	err   error
}

func newAnnouncedSessions(sink appender.Sink, options decode.Options, startedAt time.Time) *announcedSessions {
	return &announcedSessions{sink: sink, options: options, startedAt: startedAt, exited: make(chan struct{})}
}

// watch begins to record the session that a line of output announces, if it is a new one.
func (a *announcedSessions) watch(line []byte) {
	agent, id := registry.Announced(line)
	if id == "" || len(id) > stored.MaxID {
		return
	}
	for _, session := range a.sessions {
		if session.files.Session == id {
			return
		}
	}
	if len(a.sessions) == maxAnnounced {
		a.tooMany = true
		return
	}
	session := &announcedSession{process: decode.NewRunInFiles(a.options, agent.Source, id, a.startedAt)}
	session.files = disk.Wrapped{Layout: agent.Layout, Session: id, Sink: a.sink, Options: a.options, OnFound: func() error {
		session.found = true
		return session.process.Open(a.sink)
	}}
	a.sessions = append(a.sessions, session)
	a.reading.Go(func() { session.err = session.files.Record(a.exited) })
}

// finish reads the rest of the files of a process that has ended, and closes all runs. It reports whether any
// session had files.
func (a *announcedSessions) finish(closed stored.Closed) (found bool, err error) {
	close(a.exited)
	a.reading.Wait()
	for _, session := range a.sessions {
		err = errors.Join(err, session.err)
		if session.found {
			found = true
			err = errors.Join(err, session.process.Close(a.sink, closed))
		}
	}
	if a.tooMany {
		err = errors.Join(err, errors.New("the process began more than 1,000 sessions, and the rest are not recorded; ingest the agent's folder"))
	}
	return found, err
}

// inputs returns the files that were read, and the runs of the process as one more. It must be called after the
// sink has been closed.
func (a *announcedSessions) inputs() []*decode.File {
	var inputs []*decode.File
	for _, session := range a.sessions {
		if session.found {
			inputs = append(inputs, &decode.File{Tally: session.process.Tally()})
			inputs = append(inputs, session.files.Files()...)
		}
	}
	return inputs
}
