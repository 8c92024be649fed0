package spool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// lateAfter is how long the log may take nothing before the user is told that frames are waiting.
const lateAfter = 2 * time.Second

// These errors say what became of the steps that the log had not taken when a [Sink] stopped waiting for it.
var (
	ErrSpooled     = errors.New("some frames have not reached the log yet")
	ErrUndelivered = errors.New("some frames reached neither the log nor a spool, and are lost")
)

// errSlowLog is the cause of a delay during which no attempt has failed.
var errSlowLog = errors.New("the log is slow to answer")

// SinkConfig holds the settings of a [Sink].
type SinkConfig struct {
	// Connect is called in the background until it succeeds.
	Connect func(context.Context) (jetstream.JetStream, error)
	// AfterConnect, if not nil, is started in the background once Connect has succeeded. Close waits for it
	// as it does for the steps.
	AfterConnect func(context.Context)
	// Spools says where steps wait. If its Path is empty, they wait in memory.
	Spools Dir
	// WaitForRoom makes Put wait for room instead of dropping steps, for as long as the log keeps taking some.
	// It also extends the timeout of Close whenever the log does.
	WaitForRoom bool
	// Warn, if not nil, is called when frames begin to wait, when they stop, and when any are dropped.
	// It is called with the sink's mutex held, so it must not use the sink.
	Warn func(message string)
}

// Sink is an [appender.Sink] for input that cannot wait. Each step goes to a spool first, so that it survives
// the process, and from there to the log whenever that is available. The sink also sends the heartbeats of
// its runs. It is safe for concurrent use.
//
// Steps that do not fit are dropped. The log then shows a gap, because the next step's position in the
// input is past the end of its run.
type Sink struct {
	config SinkConfig
	// stop ends the sink's goroutines.
	stop context.CancelFunc
	// queued wakes deliverLoop when a step is put.
	queued chan struct{}
	// delivered wakes one waiter in Put or Close when steps have been delivered, or AfterConnect has returned.
	delivered chan struct{}

	// mu guards the fields below it.
	mu    sync.Mutex
	queue queue
	// heartbeatRuns holds the runs that have promised heartbeats and have not had their last step.
	heartbeatRuns map[eventlog.Run]bool
	// lastProgress is when an attempt to connect or append last succeeded, or when the queue last
	// stopped being empty.
	lastProgress time.Time
	// lastErr is the result of the latest such attempt.
	lastErr error
	// warnedLate is true from the warning that frames are waiting until the queue is empty again.
	warnedLate bool
	// dropCount counts the steps that did not fit, and the reads of the spool that found damage.
	dropCount int
	// afterConnectRunning is true while [SinkConfig.AfterConnect] runs.
	afterConnectRunning bool
	// closed is true once Close has stopped waiting. From then on, only Close changes the queue.
	closed bool
}

// NewSink starts a sink, which must be closed. It does not wait for a connection.
func NewSink(ctx context.Context, config SinkConfig) *Sink {
	if config.Warn == nil {
		config.Warn = func(string) {}
	}
	ctx, stop := context.WithCancel(ctx)
	s := &Sink{
		config:        config,
		stop:          stop,
		queued:        make(chan struct{}, 1),
		delivered:     make(chan struct{}, 1),
		queue:         queue{dir: config.Spools},
		heartbeatRuns: map[eventlog.Run]bool{},
	}
	connected := make(chan jetstream.JetStream, 1)
	go s.deliverLoop(ctx, connected)
	go s.timerLoop(ctx, connected)
	return s
}

// Put queues a step, or drops it if there is no room. It never fails, and it waits for the log only if the
// sink is [SinkConfig.WaitForRoom]. A step that is put after Close is ignored.
func (s *Sink) Put(step appender.Step) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.shouldWaitForRoom() {
		s.waitForDelivery(lateAfter)
	}
	if s.closed {
		return nil
	}

	if s.queue.isEmpty() {
		s.lastProgress = time.Now()
	}
	if step.Last {
		delete(s.heartbeatRuns, step.Recording.Run)
	} else if step.Recording.Heartbeat {
		s.heartbeatRuns[step.Recording.Run] = true
	}

	fitted := s.queue.push(step)
	if !fitted {
		s.dropCount++
		if s.dropCount == 1 {
			s.config.Warn("there is no more room for frames to wait in, so some are given up; the run will show a gap")
		}
	}
	notify(s.queued)
	return nil
}

// Flush waits until the log has every step so far, and returns [ErrSpooled] if the timeout passes first.
// The sink carries on either way.
func (s *Sink) Flush(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// Flush polls, because a notification on s.delivered reaches only one waiter, and Put and Close need it.
	delay := backoff.Delay{Max: 2 * time.Millisecond}
	for {
		s.mu.Lock()
		flushed := s.queue.isEmpty()
		cause := s.delayCause()
		s.mu.Unlock()
		if flushed {
			return nil
		}
		if delay.Wait(ctx) != nil {
			return fmt.Errorf("%w (%w)", ErrSpooled, cause)
		}
	}
}

// Close waits up to timeout for the log to take the remaining steps, and stops the sink. If the sink is
// [SinkConfig.WaitForRoom], the timeout starts again whenever the log takes some.
//
// Close returns [ErrSpooled] if steps stay in the spool for the next process, and [ErrUndelivered] if they
// could not be written to one. Steps that were dropped earlier are reported by [Sink.Lost] instead.
// The results of the recordings may be read only if Close returns nil.
func (s *Sink) Close(timeout time.Duration) error {
	defer s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waitUntilIdle(timeout)
	s.closed = true
	s.queue.saveMemory()

	var err error
	switch {
	case s.queue.hasStepsInMemory():
		err = fmt.Errorf("%w (%w)", ErrUndelivered, s.delayCause())
	case s.queue.hasStepsInFile():
		err = fmt.Errorf("%w (%w). They wait in %s, which the next tasklog command delivers; "+
			"or give that file to `tasklog ingest` anywhere", ErrSpooled, s.delayCause(), s.queue.location())
	}
	return errors.Join(err, s.queue.close())
}

// Lost reports whether a closed sink has left any step neither in the log nor in a spool.
func (s *Sink) Lost() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropCount > 0 || s.queue.hasStepsInMemory()
}

// shouldWaitForRoom reports whether Put should let the log catch up first. The caller must hold s.mu.
func (s *Sink) shouldWaitForRoom() bool {
	mayWait := s.config.WaitForRoom && !s.closed
	return mayWait && s.queue.isFillingUp() && !s.isStalled()
}

// isStalled reports whether there has been no progress for lateAfter. The caller must hold s.mu.
func (s *Sink) isStalled() bool { return time.Since(s.lastProgress) >= lateAfter }

// delayCause returns the reason why steps are waiting. The caller must hold s.mu.
func (s *Sink) delayCause() error { return cmp.Or(s.lastErr, errSlowLog) }

// waitUntilIdle waits for the queue to empty and for AfterConnect to return, within the timeout of
// [Sink.Close]. The caller must hold s.mu, which is released during the wait.
func (s *Sink) waitUntilIdle(timeout time.Duration) {
	start := time.Now()
	for !s.queue.isEmpty() || s.afterConnectRunning {
		if s.config.WaitForRoom && s.lastProgress.After(start) {
			start = s.lastProgress
		}
		remaining := timeout - time.Since(start)
		if remaining <= 0 {
			return
		}
		s.waitForDelivery(remaining)
	}
}

// waitForDelivery waits until something is delivered or the timeout passes. The caller must hold s.mu,
// which is released during the wait.
func (s *Sink) waitForDelivery(timeout time.Duration) {
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-s.delivered:
	case <-time.After(timeout):
	}
}

// notify leaves a notification in a channel with a buffer of one, unless one is there already.
func notify(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
