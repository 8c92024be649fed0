package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// runsPerRequest is the most runs whose positions are asked for in one request.
const runsPerRequest = 400

// copyWithRetries copies the runs whose chains the bundle continues. After a failure it starts again from
// whatever the log then holds, until the log has taken nothing for too long.
func (im *importer) copyWithRetries(ctx context.Context) error {
	var delay backoff.Delay
	im.lastProgress = time.Now()
	for {
		err := im.copyOnce(ctx)
		if err == nil {
			return nil
		}
		timedOut := time.Since(im.lastProgress) >= appender.RetryTimeout(err, appender.DefaultTimeout)
		if timedOut || im.log.JS.Conn().IsClosed() {
			return err
		}
		if delay.Wait(ctx) != nil {
			return err
		}
	}
}

func (im *importer) copyOnce(ctx context.Context) error {
	writer := newBatchWriter(im.log.JS)
	if err := im.compareWithLog(ctx, writer); err != nil {
		return err
	}
	return im.copyEvents(ctx, writer)
}

// compareWithLog finds out what the log has of each run, and gives the writer the sequences for its guards.
func (im *importer) compareWithLog(ctx context.Context, writer *batchWriter) error {
	anyShorterInLog := false
	for heads := range slices.Chunk(im.heads, runsPerRequest) {
		positions, err := im.fetchPositions(ctx, heads)
		if err != nil {
			return err
		}
		for i, head := range heads {
			run := im.runs[head.Run]
			position := positions[i].Position
			run.setPosition(position, head)
			if position.Ordinal > 0 && position.Ordinal < head.Events {
				anyShorterInLog = true
			}
			writer.expect(run.ChainFilter(), position.Seq)
			if err := im.loadServiceEvents(ctx, run, writer); err != nil {
				return err
			}
		}
	}
	if !anyShorterInLog {
		return nil
	}

	// The heads cannot show whether a shorter run is the start of the bundle's. It is if the bundle's chain
	// passes through the run's latest event in the log.
	return im.eachEvent(func(run *bundleRun, event *tasklog.Event) error {
		if event.Chain == run.position.Chain {
			run.sameChain = true
		}
		return nil
	})
}

// fetchPositions asks the projector for the position of each head's run.
func (im *importer) fetchPositions(ctx context.Context, heads []bundle.Head) ([]protocol.PositionReply, error) {
	runs := make([]protocol.PositionRequest, len(heads))
	for i := range heads {
		runs[i].Run = heads[i].Run
	}
	positions, err := protocol.Positions.CallOnce(ctx, im.log.JS.Conn(), runs)
	if err != nil || len(positions) != len(runs) {
		return nil, fmt.Errorf("ask where the log stands: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return positions, nil
}

// setPosition notes where the run stands in the log, and compares that with its head in the bundle.
func (r *bundleRun) setPosition(position eventlog.Position, head bundle.Head) {
	r.position = position
	if !r.hasBaseline {
		r.baseline = position.Ordinal
		r.hasBaseline = true
	}
	isNew := position.Ordinal == 0
	isComplete := position.Chain == head.Chain
	r.sameChain = !position.Erased && (isNew || isComplete)
}

// loadServiceEvents reads the service's events about a run from the log, and gives the writer the last
// sequence on each of their subjects.
func (im *importer) loadServiceEvents(ctx context.Context, run *bundleRun, writer *batchWriter) error {
	run.serviceEvents = nil
	var after uint64
	for {
		msg, err := im.log.After(ctx, run.ServiceSubject("*"), after)
		if errors.Is(err, stream.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if event, _ := new(eventlog.Assembler).Add(&msg); event != nil {
			if run.serviceEvents == nil {
				run.serviceEvents = map[string]bool{}
			}
			run.serviceEvents[event.ID] = true
		}
		writer.expect(msg.Subject, msg.Seq)
		after = msg.Seq
	}
}

// copyEvents stores, unchanged, the events that the log lacks of the runs with the same chain.
func (im *importer) copyEvents(ctx context.Context, writer *batchWriter) error {
	// Each attempt counts every frame again.
	for _, run := range im.runs {
		run.Result = appender.Result{}
		if run.position.Erased {
			run.Result.Err = appender.ErrErased
		}
	}
	err := im.eachEvent(func(run *bundleRun, event *tasklog.Event) error {
		if !run.sameChain {
			return nil
		}
		run.countFrame(event)
		if run.logHas(event) {
			return nil
		}
		if !writer.fits(event) {
			if err := writer.commit(ctx); err != nil {
				return err
			}
			im.lastProgress = time.Now()
		}
		writer.add(event)
		return nil
	})
	if err != nil {
		return err
	}
	return writer.commit(ctx)
}

// countFrame adds an event to the run's result, if it is a frame.
func (r *bundleRun) countFrame(event *tasklog.Event) {
	if event.Type != tasklog.EventFrame {
		return
	}
	if event.Ordinal <= r.baseline {
		r.Result.Known++
	} else {
		r.Result.Stored++
	}
}

// logHas reports whether the log already has an event of a run with the same chain.
func (r *bundleRun) logHas(event *tasklog.Event) bool {
	if r.serviceEvents[event.ID] {
		return true
	}
	return !event.Type.FromService() && event.Ordinal <= r.position.Ordinal
}
