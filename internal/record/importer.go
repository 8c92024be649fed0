package record

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/tasklog-dev/tasklog/internal/stream"
)

const (
	// importPatience is how long an import rides out a log that takes nothing.
	importPatience = time.Minute
	// importWindow is how many bytes of steps may be decoded ahead of the log.
	importWindow = 3 * stream.BatchBytes
)

// Importer is a [Sink] for input that can wait. One batch is decoded while another is in flight,
// and a batch holds steps of as many runs as fit. Put is safe for concurrent use.
type Importer struct {
	ctx    context.Context
	steps  chan Step
	window *semaphore.Weighted
	done   chan struct{}
	err    error
}

// NewImporter starts an importer, which must be closed.
func NewImporter(ctx context.Context, js jetstream.JetStream) *Importer {
	return newImporter(ctx, js, importPatience)
}

func newImporter(ctx context.Context, js jetstream.JetStream, patience time.Duration) *Importer {
	ctx, cancel := context.WithCancelCause(ctx)
	m := &Importer{ctx: ctx, steps: make(chan Step, 2*stream.MaxBatch), window: semaphore.NewWeighted(importWindow), done: make(chan struct{})}
	go func() {
		defer close(m.done)
		m.err = m.run(&appender{js: js}, patience)
		cancel(m.err)
	}()
	return m
}

func weight(step *Step) int64 { return int64(min(step.size(), importWindow)) }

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

func (m *Importer) run(a *appender, patience time.Duration) error {
	var queue []Step
	var backoff stream.Backoff
	for progressed := time.Now(); ; {
		if len(queue) == 0 {
			step, open := <-m.steps
			if !open {
				return nil
			}
			queue, progressed = append(queue, step), time.Now()
		}
		for n := min(len(m.steps), stream.MaxBatch-len(queue)); n > 0; n-- {
			queue = append(queue, <-m.steps)
		}
		done, err := a.append(m.ctx, queue)
		if err != nil {
			if time.Since(progressed) > patience || a.js.Conn().IsClosed() {
				return err
			}
			if err := backoff.Wait(m.ctx); err != nil {
				return err
			}
			continue
		}
		for i := range queue[:done] {
			m.window.Release(weight(&queue[i]))
		}
		queue, backoff, progressed = slices.Delete(queue, 0, done), stream.Backoff{}, time.Now()
	}
}
