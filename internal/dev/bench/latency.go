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
	liveRuns   = 50
	frameEvery = 100 * time.Millisecond
	warmUp     = 20
	liveFrames = warmUp + 60
)

// arrivals times each frame of the live runs from its emission until a watcher has seen it or a later one.
type arrivals struct {
	mu        sync.Mutex
	sent      [liveRuns][]time.Time
	seen      [liveRuns]int
	latencies samples
	complete  sync.WaitGroup
}

// emit has each run write its frames, spread evenly over time, and returns once all have been seen.
func (v *arrivals) emit(open func(run int) io.Writer) samples {
	var authors []*author
	for run := range liveRuns {
		a := newAuthor(uint64(run))
		a.out, a.session = open(run), a.uuid()
		authors = append(authors, a)
	}
	v.complete.Add(liveRuns)
	start := time.Now()
	for run, a := range authors {
		go func() {
			for n := range liveFrames {
				time.Sleep(time.Until(start.Add(time.Duration(n)*frameEvery + time.Duration(run)*frameEvery/liveRuns)))
				v.mu.Lock()
				v.sent[run] = append(v.sent[run], time.Now())
				v.mu.Unlock()
				a.frame("task_progress", `"task_id":"a%d","is_backgrounded":true,"description":"%[1]d %d %s"`, run, n+1, a.text(50))
			}
		}()
	}
	v.complete.Wait()
	return v.latencies
}

// saw takes the description of a frame that a watcher got.
func (v *arrivals) saw(description string) {
	var run, n int
	if _, err := fmt.Sscan(description, &run, &n); err != nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for ; v.seen[run] < n; v.seen[run]++ {
		if v.seen[run] >= warmUp {
			v.latencies = append(v.latencies, time.Since(v.sent[run][v.seen[run]]))
		}
		if v.seen[run] == liveFrames-1 {
			v.complete.Done()
		}
	}
}

func (b *bench) latency() {
	var ours, baseline [2]samples
	for range b.rounds {
		bare, piped := b.bareLatencies(), b.tasklogLatencies()
		for i, q := range []float64{0.5, 0.99} {
			baseline[i], ours[i] = append(baseline[i], bare.quantile(q)), append(ours[i], piped.quantile(q))
		}
	}
	reportTime("frame to watcher, p99", ours[1], baseline[1], 1.5)
	row("  p50", shown(ours[0].median()), shown(baseline[0].median()), "", "", true)
}

// tasklogLatencies pipes each run into a `tasklog ingest`, and reads a `tasklog watch`.
func (b *bench) tasklogLatencies() samples {
	h := b.newHome()
	defer h.remove()
	var v arrivals
	watch := h.command("watch")
	changes := bufio.NewScanner(must(watch.StdoutPipe()))
	check(watch.Start())
	defer watch.Wait()         //nolint:errcheck // it is killed
	defer watch.Process.Kill() //nolint:errcheck // it may have ended
	go func() {
		for changes.Scan() {
			v.saw(wire.Peek(changes.Bytes(), "task.activity"))
		}
	}()
	var stops []func()
	latencies := v.emit(func(int) io.Writer {
		cmd := h.command("ingest", "--quiet", "-")
		input := must(cmd.StdinPipe())
		check(cmd.Start())
		stops = append(stops, func() { input.Close(); check(cmd.Wait()) })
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

// bareLatencies publishes, consumes, commits what is pending as views with a checkpoint, and watches those.
func (b *bench) bareLatencies() samples {
	url, js, remove := b.newBare()
	defer remove()
	must(js.CreateStream(context.Background(), jetstream.StreamConfig{
		Name: "VIEWS", Subjects: []string{"views.>"}, MaxMsgsPerSubject: 1, AllowAtomicPublish: true,
	}))
	var v arrivals
	var work sync.WaitGroup
	defer work.Wait()
	frames, views := consume(js, eventlog.Stream), consume(connect(url), "VIEWS")
	defer frames.Stop()
	defer views.Stop()
	work.Go(func() { projectBare(js, frames) })
	work.Go(func() {
		for msg, err := views.Next(); err == nil; msg, err = views.Next() {
			v.saw(wire.Peek(msg.Data(), "description"))
		}
	})
	return v.emit(func(run int) io.Writer { return &barePublisher{js: connect(url), subject: fmt.Sprintf("0.s%d.r", run)} })
}

// projectBare commits at once all the frames that have arrived.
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
		last = must(jetstreamext.PublishMsgBatch(context.Background(), js, append(batch, nats.NewMsg("views.checkpoint")))).Sequence
	}
}
