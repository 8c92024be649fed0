package appender

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// importPatience is how long an import rides out a log that takes nothing.
	importPatience = time.Minute
	// gatherBytes is the size of the steps that fill a batch, whose data is about half of that.
	gatherBytes = 2 * stream.BatchBytes
	// importWindow is how many bytes of steps may be decoded ahead of the log.
	importWindow = 3 * gatherBytes
	// linger is how long a batch waits to be filled. A small one costs the server nearly as much as a full one.
	linger = 100 * time.Millisecond
)

// Importer is a [Sink] for input that can wait. One batch is decoded and sealed while another is in
// flight, and a batch holds steps of as many runs as fit. Put is safe for concurrent use.
type Importer struct {
	ctx    context.Context
	steps  chan Step
	window *semaphore.Weighted
	done   chan struct{}
	err    error

	// queue holds the steps that were taken from the channel and are not known to be stored.
	queue []Step
	// progressed is when the log last took steps, or the oldest of those was queued.
	progressed time.Time
}

// NewImporter starts an importer, which must be closed.
func NewImporter(ctx context.Context, js jetstream.JetStream) *Importer {
	return NewImporterFor(ctx, js, importPatience)
}

// NewImporterFor is like [NewImporter], and gives up once the log has taken nothing for retryFor.
func NewImporterFor(ctx context.Context, js jetstream.JetStream, retryFor time.Duration) *Importer {
	ctx, cancel := context.WithCancelCause(ctx)
	m := &Importer{ctx: ctx, steps: make(chan Step, stream.PrivateMaxBatch), window: semaphore.NewWeighted(importWindow), done: make(chan struct{})}
	go func() {
		defer close(m.done)
		m.err = m.run(New(js), retryFor)
		cancel(m.err)
	}()
	return m
}

func weight(step *Step) int64 { return int64(min(step.Size(), importWindow)) }

// Put queues a step, waiting for room. It fails if the import has.
func (m *Importer) Put(step Step) error {
	if m.window.Acquire(m.ctx, weight(&step)) == nil {
		select {
		case m.steps <- step:
			return nil
		case <-m.ctx.Done():
		}
	}
	return context.Cause(m.ctx)
}

// Close returns once every step is in the log, or the import has failed.
func (m *Importer) Close() error {
	close(m.steps)
	<-m.done
	return m.err
}

// run stores every step, and rides out a log that takes none for less than patience.
func (m *Importer) run(a *Appender, patience time.Duration) error {
	var delay backoff.Delay
	for {
		before := m.progressed
		err := m.pump(a)
		if err == nil {
			return nil
		}
		if a.forget(); m.progressed.After(before) {
			delay.Reset()
		}
		if time.Since(m.progressed) >= RetryTimeFor(err, patience) || a.js.Conn().IsClosed() {
			return err
		}
		if err := delay.Wait(m.ctx); err != nil {
			return err
		}
	}
}

// RetryTimeFor returns how long an error is retried.
func RetryTimeFor(err error, usual time.Duration) time.Duration {
	switch {
	case !protocol.IsTransient(err):
		return 0
	case errors.Is(err, stream.ErrNoRoom):
		return usual / 20 // enough for a daemon that has room again to restart its server
	case errors.Is(err, stream.ErrConflict):
		return importPatience // another recorder of the run is at work, so the log is there
	}
	return usual
}

// pump seals each batch while the one before it is in flight, until the input ends or one fails.
func (m *Importer) pump(a *Appender) error {
	var inFlight *batch
	for sent := 0; m.gather(sent, stream.LimitsOf(a.js.Conn()).Messages); {
		next, err := a.seal(m.ctx, m.queue[sent:], inFlight)
		if inFlight != nil {
			if err := a.await(inFlight); err != nil {
				return err
			}
			m.release(sent)
		}
		if err != nil {
			return err
		}
		a.send(m.ctx, next)
		inFlight, sent = next, next.steps
	}
	return nil
}

// gather queues a batch's worth of steps after those that were sent, or what comes within linger.
// It reports false once the input has ended and all of it is stored.
func (m *Importer) gather(sent, limit int) bool {
	if len(m.queue) == 0 {
		step, open := <-m.steps
		if !open {
			return false
		}
		m.queue, m.progressed = append(m.queue, step), time.Now()
	}
	size := 0
	for i := range m.queue[sent:] {
		size += m.queue[sent+i].Size()
	}
	for timeout := time.After(linger); len(m.queue)-sent < limit && size < gatherBytes; {
		select {
		case step, open := <-m.steps:
			if !open {
				return true
			}
			m.queue, size = append(m.queue, step), size+step.Size()
		case <-timeout:
			return true
		}
	}
	return true
}

// release lets go of the first steps of the queue, which the log has taken.
func (m *Importer) release(count int) {
	for i := range count {
		m.window.Release(weight(&m.queue[i]))
	}
	if m.queue = slices.Delete(m.queue, 0, count); count > 0 {
		m.progressed = time.Now()
	}
}
