package spool

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// This file holds the two goroutines of a [Sink]: deliverLoop and timerLoop. Its methods take the sink's
// mutex themselves, and never hold it while they wait for the network.

// minBatch is the fewest steps that are worth a batch, which costs a server as much as about this many single
// messages. Without it, recorders that fall a little behind would load the server all the more.
const minBatch = 10

// deliverLoop connects, passes the connection on to timerLoop, and appends the queued steps to the log
// until ctx ends.
func (s *Sink) deliverLoop(ctx context.Context, connected chan<- jetstream.JetStream) {
	var js jetstream.JetStream
	err := s.retry(ctx, func() (err error) {
		js, err = s.config.Connect(ctx)
		return err
	})
	if err != nil {
		return
	}
	connected <- js
	s.startAfterConnect(ctx)

	log := appender.New(js)
	for ctx.Err() == nil {
		steps, dequeue := s.oldestSteps()
		if err := s.appendAll(ctx, log, steps); err != nil {
			return
		}
		idle := s.finishDelivery(dequeue)
		notify(s.delivered)
		if idle {
			select {
			case <-s.queued:
			case <-ctx.Done():
			}
		}
	}
}

// startAfterConnect runs [SinkConfig.AfterConnect] in the background, if it is set.
func (s *Sink) startAfterConnect(ctx context.Context) {
	if s.config.AfterConnect == nil {
		return
	}
	s.setAfterConnectRunning(true)
	go func() {
		s.config.AfterConnect(ctx)
		s.setAfterConnectRunning(false)
		notify(s.delivered) // Close may be waiting.
	}()
}

func (s *Sink) setAfterConnectRunning(running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.afterConnectRunning = running
}

// oldestSteps returns about a batch of steps from the head of the queue, which may be none. They stay in the
// queue until dequeue is called, with the mutex held. Damaged lines of the spool are dropped with a warning.
func (s *Sink) oldestSteps() (steps []appender.Step, dequeue func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.queue.hasStepsInFile() {
		steps = s.queue.peekMemory()
		count := len(steps)
		return steps, func() { s.queue.popMemory(count) }
	}

	file := s.queue.file
	from, to := file.delivered, file.size
	// The mutex is released for the read, so that Put does not wait for it.
	s.mu.Unlock()
	lines, end, err := file.read(from, to, stream.BatchBytes)
	s.mu.Lock()

	// Close closes the file, so an error after that is no sign of damage.
	if err != nil && !s.closed {
		s.dropCount++
		s.config.Warn(fmt.Sprintf("frames are given up, and the run will show a gap: %v", err))
	}
	return file.stepsOf(lines), func() { file.markDelivered(end) }
}

// appendAll appends the steps to the log. It fails only if ctx ends.
func (s *Sink) appendAll(ctx context.Context, log *appender.Appender, steps []appender.Step) error {
	for len(steps) > 0 {
		offered := steps
		if len(steps) < minBatch {
			offered = steps[:1]
		}
		done := 0
		err := s.retry(ctx, func() (err error) {
			done, err = log.Append(ctx, offered)
			return err
		})
		if err != nil {
			return err
		}
		steps = steps[done:]
	}
	return nil
}

// finishDelivery removes delivered steps from the queue, and reports whether that has left it empty.
func (s *Sink) finishDelivery(dequeue func()) (idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Close has handed the queue over to the next process, which will find that the log has these steps.
	if !s.closed {
		dequeue()
	}
	idle = s.queue.isEmpty()
	if idle && s.warnedLate {
		s.config.Warn("the log is back, and has the frames that were waiting")
		s.warnedLate = false
	}
	return idle
}

// retry repeats an attempt until it succeeds. It fails only if ctx ends first.
func (s *Sink) retry(ctx context.Context, attempt func() error) error {
	var delay backoff.Delay
	for {
		err := attempt()
		s.noteAttempt(err)
		if err == nil {
			return nil
		}
		if err := delay.Wait(ctx); err != nil {
			return err
		}
	}
}

func (s *Sink) noteAttempt(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastErr = err
	if err == nil {
		s.lastProgress = time.Now()
	}
}

// timerLoop sends heartbeats, and warns when a delivery is late, until ctx ends. It has a goroutine of its
// own so that a delivery that hangs holds up neither.
func (s *Sink) timerLoop(ctx context.Context, connected <-chan jetstream.JetStream) {
	var js jetstream.JetStream // It is nil until deliverLoop has connected.
	heartbeats := time.Tick(eventlog.HeartbeatEvery)
	lateChecks := time.Tick(lateAfter / 2)
	for {
		select {
		case <-ctx.Done():
			return
		case js = <-connected:
		case <-heartbeats:
			if js != nil {
				s.sendHeartbeats(js)
			}
		case <-lateChecks:
			s.warnIfLate()
		}
	}
}

func (s *Sink) sendHeartbeats(js jetstream.JetStream) {
	s.mu.Lock()
	runs := slices.Collect(maps.Keys(s.heartbeatRuns))
	s.mu.Unlock()
	for _, run := range runs {
		// A failure needs no handling here, because the projector notices missing heartbeats.
		_ = js.Conn().Publish(run.HeartbeatSubject(), nil)
	}
}

// warnIfLate tells the user that steps are waiting, once for each outage.
func (s *Sink) warnIfLate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.warnedLate {
		return
	}
	if !s.queue.isEmpty() && s.isStalled() {
		s.warnedLate = true
		s.config.Warn(fmt.Sprintf("frames are waiting in %s: %v", s.queue.location(), s.delayCause()))
	}
}
