package appender

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// fullBatchBytes is the total [Step.Size] of the steps that fill a batch. About half of that is data.
	fullBatchBytes = 2 * stream.BatchBytes
	// windowBytes is how many bytes of steps may be decoded ahead of the log.
	windowBytes = 3 * fullBatchBytes
	// linger is how long a batch waits to be filled. A small one costs the server nearly as much as a full one.
	linger = 100 * time.Millisecond
)

// Importer is a [Sink] for input that can wait, such as a file. It never drops a step: Put blocks while the
// log is behind. One batch is built while the previous one is in flight, and a batch holds steps of as many
// runs as fit. Put is safe for concurrent use.
type Importer struct {
	// ctx ends when the import does. Its cause is the import's error.
	ctx context.Context
	// incoming carries steps from Put to the importer's goroutine.
	incoming chan Step
	// window limits the bytes of the steps that have been put and are not stored yet.
	window *semaphore.Weighted
	// done is closed when the goroutine has set err and ended.
	done chan struct{}
	err  error

	// The remaining fields belong to the goroutine.

	appender *Appender
	// queue holds the steps that were received and are not known to be stored. It starts with those of
	// the batch in flight.
	queue []Step
	// lastProgress is when the log last took steps, or when the queue last stopped being empty.
	lastProgress time.Time
}

// NewImporter starts an importer with [DefaultTimeout]. The importer must be closed.
func NewImporter(ctx context.Context, js jetstream.JetStream) *Importer {
	return NewImporterWithTimeout(ctx, js, DefaultTimeout)
}

// NewImporterWithTimeout is like [NewImporter], but the importer gives up once the log has taken nothing for
// the given time. [RetryTimeout] adjusts that time for some errors.
func NewImporterWithTimeout(ctx context.Context, js jetstream.JetStream, timeout time.Duration) *Importer {
	ctx, cancel := context.WithCancelCause(ctx)
	im := &Importer{
		ctx:      ctx,
		incoming: make(chan Step, stream.MaxBatch),
		window:   semaphore.NewWeighted(windowBytes),
		done:     make(chan struct{}),
		appender: New(js),
	}
	go func() {
		defer close(im.done)
		im.err = im.appendWithRetries(timeout)
		cancel(im.err)
	}()
	return im
}

// windowShare returns how much of the window a step takes. A step that is larger than the window takes
// all of it, so that it can still pass.
func windowShare(step *Step) int64 { return int64(min(step.Size(), windowBytes)) }

// Put queues a step, and waits for room if need be. If the import has failed, it returns that error.
// It must not be called after Close.
func (im *Importer) Put(step Step) error {
	if err := im.window.Acquire(im.ctx, windowShare(&step)); err != nil {
		return context.Cause(im.ctx)
	}
	select {
	case im.incoming <- step:
		return nil
	case <-im.ctx.Done():
		return context.Cause(im.ctx)
	}
}

// Close returns once every step is in the log, or the import has failed.
func (im *Importer) Close() error {
	close(im.incoming)
	<-im.done
	return im.err
}

// appendWithRetries stores every step. After an error it starts again from the head of the queue, until the
// log has taken nothing for too long.
func (im *Importer) appendWithRetries(timeout time.Duration) error {
	var delay backoff.Delay
	for {
		progressBefore := im.lastProgress
		err := im.appendAll()
		if err == nil {
			return nil
		}
		im.appender.forgetPositions()
		if im.lastProgress.After(progressBefore) {
			delay.Reset()
		}
		timedOut := time.Since(im.lastProgress) >= RetryTimeout(err, timeout)
		if timedOut || im.appender.js.Conn().IsClosed() {
			return err
		}
		if err := delay.Wait(im.ctx); err != nil {
			return err
		}
	}
}

// appendAll builds each batch while the previous one is in flight, until the input ends or a batch fails.
// When no more steps come, it builds an empty batch, which is how the last real one gets awaited.
func (im *Importer) appendAll() error {
	var inFlight *batch
	stepsInFlight := 0
	for im.waitForSteps() {
		im.fillQueue(stepsInFlight)
		next, buildErr := im.appender.buildBatch(im.ctx, im.queue[stepsInFlight:], inFlight)

		// The batch in flight is awaited even if building failed, so that no commit outlives this call.
		if inFlight != nil {
			if err := im.appender.awaitCommit(inFlight); err != nil {
				return err
			}
			im.dequeue(stepsInFlight)
		}
		if buildErr != nil {
			return buildErr
		}
		im.appender.startCommit(im.ctx, next)
		inFlight = next
		stepsInFlight = next.stepCount
	}
	return nil
}

// waitForSteps blocks while the queue is empty. It reports false once the input has ended and all of it is stored.
func (im *Importer) waitForSteps() bool {
	if len(im.queue) > 0 {
		return true
	}
	step, open := <-im.incoming
	if !open {
		return false
	}
	im.queue = append(im.queue, step)
	im.lastProgress = time.Now()
	return true
}

// fillQueue receives steps until those that are not in flight fill a batch, the input ends, or linger has passed.
func (im *Importer) fillQueue(stepsInFlight int) {
	maxSteps := stream.LimitsOf(im.appender.js.Conn()).Messages
	size := 0
	for i := stepsInFlight; i < len(im.queue); i++ {
		size += im.queue[i].Size()
	}
	timeout := time.After(linger)
	for len(im.queue)-stepsInFlight < maxSteps && size < fullBatchBytes {
		select {
		case step, open := <-im.incoming:
			if !open {
				return
			}
			im.queue = append(im.queue, step)
			size += step.Size()
		case <-timeout:
			return
		}
	}
}

// dequeue removes the first count steps, which the log has taken, and frees their share of the window.
func (im *Importer) dequeue(count int) {
	if count == 0 {
		return
	}
	for i := range count {
		im.window.Release(windowShare(&im.queue[i]))
	}
	im.queue = slices.Delete(im.queue, 0, count)
	im.lastProgress = time.Now()
}
