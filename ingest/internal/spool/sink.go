package spool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// maxInMemory bounds the steps that wait in memory while there is no spool to write.
	maxInMemory = 16 << 20
	// minBatch is the fewest steps worth a batch, which costs a server as much as about this many single
	// messages. Without it, recorders that fall a little behind would load the server all the more.
	minBatch = 10
	// lateAfter is how long a delivery may take before the user is told that frames are waiting.
	lateAfter = 2 * time.Second
)

// SinkConfig is the settings of an [Outbox].
type SinkConfig struct {
	// Connect is called in the background until it succeeds.
	Connect func(context.Context) (jetstream.JetStream, error)
	// Meanwhile, if not nil, is started once Connect has succeeded. Close waits for it as for a step.
	Meanwhile func(context.Context)
	// Spools says where steps wait. If its Dir is empty, they wait in memory.
	Spools Dir
	// Patient makes Put wait for a log that is taking steps, rather than give any up.
	Patient bool
	// Warn is told when frames begin to wait and when they stop, and when any are given up.
	Warn func(message string)
}

// Sink is a [Sink] for input that cannot wait. Each step goes to a spool first, so that it
// survives the process, and from there to the log whenever that is to be had. The outbox also sends
// the heartbeats of its runs. It is safe for concurrent use.
//
// Steps that do not fit are given up. The log then shows a gap, because the next step's place in
// the input is past where the log stands.
type Sink struct {
	config SinkConfig
	stop   context.CancelFunc
	// queued and sent are signalled when a step is put, and when some are delivered.
	queued, sent chan struct{}

	mu    sync.Mutex
	spool *queueFile
	// memory holds steps that come after all of the spool's.
	memory     []appender.Step
	memorySize int
	open       map[eventlog.Run]bool
	// since is when the log last took something, or when the oldest waiting step was put.
	since   time.Time
	trouble error
	warned  bool
	givenUp int
	closed  bool
	// busy is true while Meanwhile runs.
	busy bool
}

// NewSink starts an outbox, which must be closed.
func NewSink(ctx context.Context, config SinkConfig) *Sink {
	ctx, stop := context.WithCancel(ctx)
	o := &Sink{config: config, stop: stop, queued: make(chan struct{}, 1), sent: make(chan struct{}, 1), open: map[eventlog.Run]bool{}}
	if config.Warn == nil {
		o.config.Warn = func(string) {}
	}
	connected := make(chan jetstream.JetStream, 1)
	go o.send(ctx, connected)
	go o.keepTime(ctx, connected)
	return o
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Put queues a step. It never fails.
func (o *Sink) Put(step appender.Step) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.config.Patient && !o.closed && o.crowded() && time.Since(o.since) < lateAfter {
		o.await(lateAfter)
	}
	if o.closed {
		return nil
	}
	if o.empty() {
		o.since = time.Now()
	}
	if step.Last {
		delete(o.open, step.Recording.Run)
	} else if step.Recording.Heartbeat {
		o.open[step.Recording.Run] = true
	}
	if !o.store(step) {
		if o.givenUp++; o.givenUp == 1 {
			o.config.Warn("there is no more room for frames to wait in, so some are given up; the run will show a gap")
		}
	}
	signal(o.queued)
	return nil
}

// await lets go of the lock until something is delivered, or for a while.
func (o *Sink) await(limit time.Duration) {
	o.mu.Unlock()
	defer o.mu.Lock()
	select {
	case <-o.sent:
	case <-time.After(limit):
	}
}

func (o *Sink) empty() bool {
	return len(o.memory) == 0 && (o.spool == nil || o.spool.backlog() == 0)
}

func (o *Sink) crowded() bool {
	return o.memorySize > maxInMemory/2 || o.spool != nil && o.spool.size > min(o.config.Spools.Limit/2, maxInMemory)
}

// store reports whether there was room for the step. There always is for a last one, which is what
// brings a gap at the end to light, and for one alone.
func (o *Sink) store(step appender.Step) bool {
	always := step.Last || o.empty()
	if len(o.memory) == 0 && o.openSpool() {
		if !always && o.spool.size+int64(step.Size()) > o.config.Spools.Limit {
			return false
		}
		if o.spool.write(step) == nil {
			return true
		}
	}
	if !always && o.memorySize+step.Size() > maxInMemory {
		return false
	}
	o.memory, o.memorySize = append(o.memory, step), o.memorySize+step.Size()
	return true
}

func (o *Sink) openSpool() bool {
	if o.spool == nil && o.config.Spools.Path != "" {
		o.spool, _ = createSpool(o.config.Spools.Path, o.config.Spools.Log) // memory serves meanwhile
	}
	return o.spool != nil
}

// next returns the oldest steps, and a function to call with the lock held once they are delivered.
func (o *Sink) next() (steps []appender.Step, delivered func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.spool
	if s == nil || s.backlog() == 0 {
		steps = slices.Clone(o.memory[:min(len(o.memory), stream.MaxBatch)])
		n := len(steps)
		return steps, func() {
			for i := range o.memory[:n] {
				o.memorySize -= o.memory[i].Size()
			}
			o.memory = slices.Delete(o.memory, 0, n)
		}
	}
	from, to := s.delivered, s.size
	o.mu.Unlock()
	lines, end, err := s.read(from, to, stream.BatchBytes)
	o.mu.Lock()
	if err != nil && !o.closed {
		o.givenUp++
		o.config.Warn(fmt.Sprintf("frames are given up, and the run will show a gap: %v", err))
	}
	for _, line := range lines {
		if line.Step.Recording = s.recordings[line.Run]; line.Step.Recording != nil {
			steps = append(steps, *line.Step)
		}
	}
	return steps, func() { s.deliveredUpTo(end) }
}

// send delivers steps until ctx ends.
func (o *Sink) send(ctx context.Context, connected chan<- jetstream.JetStream) {
	var js jetstream.JetStream
	if !o.retry(ctx, func() (err error) { js, err = o.config.Connect(ctx); return err }) {
		return
	}
	connected <- js
	a := appender.New(js)
	if o.config.Meanwhile != nil {
		o.setBusy(true)
		go func() {
			o.config.Meanwhile(ctx)
			o.setBusy(false)
			signal(o.sent)
		}()
	}
	for {
		steps, delivered := o.next()
		for len(steps) > 0 {
			done, some := 0, steps
			if len(steps) < minBatch {
				some = steps[:1]
			}
			if !o.retry(ctx, func() (err error) { done, err = a.Append(ctx, some); return err }) {
				return
			}
			steps = steps[done:]
		}
		o.mu.Lock()
		if !o.closed {
			delivered()
		}
		idle := o.empty()
		if idle && o.warned {
			o.config.Warn("the log is back, and has the frames that were waiting")
			o.warned = false
		}
		o.mu.Unlock()
		signal(o.sent)
		if idle {
			select {
			case <-o.queued:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (o *Sink) setBusy(busy bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.busy = busy
}

// retry repeats an attempt until it succeeds, and reports false if ctx ends first.
func (o *Sink) retry(ctx context.Context, attempt func() error) bool {
	var delay backoff.Delay
	for {
		err := attempt()
		o.mu.Lock()
		if o.trouble = err; err == nil {
			o.since = time.Now()
		}
		o.mu.Unlock()
		if err == nil {
			return true
		}
		if delay.Wait(ctx) != nil {
			return false
		}
	}
}

// keepTime sends heartbeats, and tells the user when a delivery is late.
func (o *Sink) keepTime(ctx context.Context, connected <-chan jetstream.JetStream) {
	var js jetstream.JetStream
	heartbeat, check := time.Tick(eventlog.HeartbeatEvery), time.Tick(lateAfter/2)
	for {
		select {
		case <-ctx.Done():
			return
		case js = <-connected:
		case <-heartbeat:
			o.mu.Lock()
			open := slices.Collect(maps.Keys(o.open))
			o.mu.Unlock()
			for i := 0; js != nil && i < len(open); i++ {
				_ = js.Conn().Publish(open[i].HeartbeatSubject(), nil) // a missed heartbeat is what tells
			}
		case <-check:
			o.mu.Lock()
			if !o.closed && !o.empty() && !o.warned && time.Since(o.since) > lateAfter {
				o.warned = true
				o.config.Warn(fmt.Sprintf("frames are waiting in %s: %v", o.where(), o.why()))
			}
			o.mu.Unlock()
		}
	}
}

func (o *Sink) where() string {
	if len(o.memory) > 0 {
		return "memory"
	}
	return o.spool.path
}

func (o *Sink) why() error {
	return cmp.Or(o.trouble, errors.New("the log is slow to answer"))
}

// The ways in which an outbox is closed before the log has taken everything.
var (
	ErrSpooled     = errors.New("some frames have not reached the log yet")
	ErrUndelivered = errors.New("some frames reached neither the log nor a spool, and are lost")
)

// Close waits for the log to take what is left: for patience at most or, if the outbox is Patient,
// until it has taken nothing for that long. The rest stays in the spool for the next process.
// Only if Close returns nil may the results of the recordings be read.
func (o *Sink) Close(patience time.Duration) error {
	defer o.stop()
	o.mu.Lock()
	defer o.mu.Unlock()
	for start := time.Now(); !o.empty() || o.busy; {
		if o.config.Patient && o.since.After(start) {
			start = o.since
		}
		left := patience - time.Since(start)
		if left <= 0 {
			break
		}
		o.await(left)
	}
	o.closed = true
	for len(o.memory) > 0 && o.openSpool() && o.spool.write(o.memory[0]) == nil {
		o.memory = o.memory[1:]
	}
	var err error
	switch {
	case len(o.memory) > 0:
		err = fmt.Errorf("%w (%w)", ErrUndelivered, o.why())
	case !o.empty():
		err = fmt.Errorf("%w (%w). They wait in %s, which the next tasklog command delivers; "+
			"or give that file to `tasklog ingest` anywhere", ErrSpooled, o.why(), o.spool.path)
	}
	if o.spool != nil {
		err = errors.Join(err, o.spool.close())
	}
	return err
}

// Lost reports whether a closed outbox has left any step neither in the log nor in a spool.
func (o *Sink) Lost() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.givenUp > 0 || len(o.memory) > 0
}

// Flush waits until the log has every step so far, or until the time-out. The sink goes on either way.
func (o *Sink) Flush(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// It polls, because the signal of a delivery is for Put and Close, and reaches only one waiter.
	delay := backoff.Delay{Max: 2 * time.Millisecond}
	for {
		o.mu.Lock()
		empty, why := o.empty(), o.why()
		o.mu.Unlock()
		if empty {
			return nil
		}
		if delay.Wait(ctx) != nil {
			return fmt.Errorf("%w (%w)", ErrSpooled, why)
		}
	}
}
