package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const (
	// Each of liveRuns runs emits liveFrames frames, one every frameInterval. The first warmUpFrames are not timed.
	liveRuns      = 50
	frameInterval = 100 * time.Millisecond
	warmUpFrames  = 20
	liveFrames    = warmUpFrames + 60
)

// latencyMeter times each frame of the live runs from its emission until a watcher has seen it or a later one.
type latencyMeter struct {
	mu sync.Mutex
	// sent holds the time at which each frame of each run was emitted.
	sent [liveRuns][]time.Time
	// seen counts the frames of each run that the watcher has caught up with.
	seen      [liveRuns]int
	latencies samples
	// complete waits until the last frame of every run has been seen.
	complete sync.WaitGroup
}

// emit has each run write its frames, spread evenly over time, and returns once all have been seen.
func (m *latencyMeter) emit(open func(run int) io.Writer) samples {
	var generators []*generator
	for run := range liveRuns {
		g := newGenerator(uint64(run))
		g.out = open(run)
		g.session = g.uuid()
		generators = append(generators, g)
	}
	m.complete.Add(liveRuns)
	start := time.Now()
	for run, g := range generators {
		go func() {
			offset := time.Duration(run) * frameInterval / liveRuns
			for n := range liveFrames {
				due := start.Add(offset + time.Duration(n)*frameInterval)
				time.Sleep(time.Until(due))
				m.mu.Lock()
				m.sent[run] = append(m.sent[run], time.Now())
				m.mu.Unlock()
				g.frame("task_progress", `"task_id":"a%d","is_backgrounded":true,"description":"%[1]d %d %s"`, run, n+1, g.text(50))
			}
		}()
	}
	m.complete.Wait()
	return m.latencies
}

// observe records that the watcher has seen a frame, and so all earlier ones of its run. The frame's
// description starts with the number of its run and its own number, counted from 1.
func (m *latencyMeter) observe(description string) {
	var run, n int
	if _, err := fmt.Sscan(description, &run, &n); err != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for ; m.seen[run] < n; m.seen[run]++ {
		if m.seen[run] >= warmUpFrames {
			m.latencies = append(m.latencies, time.Since(m.sent[run][m.seen[run]]))
		}
		if m.seen[run] == liveFrames-1 {
			m.complete.Done()
		}
	}
}

// latency compares the time from a frame to its watcher with that of a bare pipeline of the same shape.
func (b *bench) latency() {
	var oursP50, oursP99, bareP50, bareP99 samples
	for range b.rounds {
		bare := b.bareLatencies()
		bareP50 = append(bareP50, bare.median())
		bareP99 = append(bareP99, bare.quantile(0.99))
		ours := b.tasklogLatencies()
		oursP50 = append(oursP50, ours.median())
		oursP99 = append(oursP99, ours.quantile(0.99))
	}
	reportTime("frame to watcher, p99", oursP99, bareP99, 1.5)
	row{what: "  p50", ours: formatDuration(oursP50.median()), baseline: formatDuration(bareP50.median())}.print()
}

// tasklogLatencies pipes each run into a `tasklog ingest`, and reads a `tasklog watch`.
func (b *bench) tasklogLatencies() samples {
	h := b.newHome()
	defer h.remove()
	var m latencyMeter
	watch := h.command("watch")
	changes := bufio.NewScanner(must(watch.StdoutPipe()))
	check(watch.Start())
	defer watch.Wait()         //nolint:errcheck // it is killed
	defer watch.Process.Kill() //nolint:errcheck // it may have ended
	go func() {
		for changes.Scan() {
			m.observe(wire.Peek(changes.Bytes(), "task.activity"))
		}
	}()
	var stops []func()
	latencies := m.emit(func(int) io.Writer {
		cmd := h.command("ingest", "--quiet", "-")
		input := must(cmd.StdinPipe())
		check(cmd.Start())
		stops = append(stops, func() {
			input.Close()
			check(cmd.Wait())
		})
		return input
	})
	for _, stop := range stops {
		stop()
	}
	return latencies
}

// barePublisher stores each write as one guarded message.
type barePublisher struct {
	js      jetstream.JetStream
	subject string
	last    uint64
}

func (p *barePublisher) Write(frame []byte) (int, error) {
	guard := jetstream.WithExpectLastSequenceForSubject(p.last, "tasklog.frames."+p.subject+".*")
	p.last = must(p.js.Publish(context.Background(), "tasklog.append."+p.subject+".a", frame, guard)).Sequence
	return len(frame), nil
}

// bareLatencies measures the least that tasklog's design must do: publish each frame, consume it, commit it
// as a view with a checkpoint, and watch the views.
func (b *bench) bareLatencies() samples {
	url, js, remove := b.newBare()
	defer remove()
	must(js.CreateStream(context.Background(), jetstream.StreamConfig{
		Name: "VIEWS", Subjects: []string{"views.>"}, MaxMsgsPerSubject: 1, AllowAtomicPublish: true,
	}))
	var m latencyMeter
	var work sync.WaitGroup
	defer work.Wait()
	frames := consume(js, eventlog.Stream)
	views := consume(connect(url), "VIEWS")
	defer frames.Stop()
	defer views.Stop()
	work.Go(func() { projectBare(js, frames) })
	work.Go(func() {
		for msg, err := views.Next(); err == nil; msg, err = views.Next() {
			m.observe(wire.Peek(msg.Data(), "description"))
		}
	})
	return m.emit(func(run int) io.Writer { return &barePublisher{js: connect(url), subject: fmt.Sprintf("0.s%d.r", run)} })
}

// projectBare stands in for the projector. It commits all the frames that have arrived in one guarded batch.
func projectBare(js jetstream.JetStream, frames jetstream.MessagesContext) {
	var last uint64
	for {
		var batch []*nats.Msg
		msg, err := frames.Next()
		if err != nil {
			return
		}
		for ; err == nil; msg, err = frames.Next(jetstream.NextMaxWait(time.Microsecond)) {
			batch = append(batch, &nats.Msg{Subject: "views." + wire.Peek(msg.Data(), "task_id"), Data: msg.Data()})
		}
		batch[0].Header = nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(last, 10)}}
		batch = append(batch, nats.NewMsg("views.checkpoint"))
		last = must(jetstreamext.PublishMsgBatch(context.Background(), js, batch)).Sequence
	}
}
