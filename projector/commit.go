package projector

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// commit folds the queued events, and stores the changed records together with the checkpoint. Only after
// that does it publish the changed views and update the clock.
func (f *foldLoop) commit(ctx context.Context) error {
	dirty := f.sessions.dirty
	if err := f.foldQueues(ctx); err != nil {
		return err
	}
	changes := make([]sessionChanges, len(dirty))
	_ = inParallel(ctx, len(dirty), func(_ context.Context, i int) error {
		changes[i] = dirty[i].save()
		return nil
	})
	if !f.epochBegun {
		f.checkpoint.BeginEpoch()
		f.epochBegun = true
	}
	writer := batchWriter{store: f.store, checkpoint: &f.checkpoint, limits: stream.LimitsOf(f.log.JS.Conn())}

	for i, s := range dirty {
		f.pending.update(s.id, changes[i].pending)
	}
	if record, changed := f.pending.save(); changed {
		if err := writer.put(ctx, f.pending.layout, projectorSession, record, dirty); err != nil {
			return err
		}
	}

	var changedTasks []*tasklog.Task
	for i, s := range dirty {
		for _, record := range changes[i].records {
			if err := writer.put(ctx, s.layout, s.id, record, dirty[i:]); err != nil {
				return err
			}
			if record.Task != nil && f.isServing() {
				changedTasks = append(changedTasks, record.Task)
			}
		}
	}
	if err := writer.flush(ctx, nil); err != nil {
		return err
	}

	if f.isServing() {
		for _, task := range changedTasks {
			publishView(f.log.JS.Conn(), task)
		}
		for i, s := range dirty {
			f.clock.setPending(s.id, changes[i].pending)
		}
	}
	f.sessions.markCommitted()
	f.onCommit(f.checkpoint.Seq)
	return nil
}

// batchWriter writes the records of one commit in as many atomic batches as they need. The checkpoint of
// each batch but the last names the sessions that are unfinished, so that a successor can fold them again.
type batchWriter struct {
	store      views.Store
	checkpoint *views.Checkpoint
	limits     stream.Limits

	// msgs is the batch that has not been written yet, and bytes is the size of its records.
	msgs  []*nats.Msg
	bytes int
}

// put adds a session's record to the batch, after it has written the batch if that is full. unfinished
// lists the sessions that are not completely stored without this record and those after it.
func (w *batchWriter) put(ctx context.Context, layout views.Layout, sessionID string, record fold.Record, unfinished []*session) error {
	msgs, growth := w.store.Put(layout, sessionID, record.Key, record.Value)
	// The checkpoint takes up one message of the batch too.
	isFull := len(w.msgs)+len(msgs) >= w.limits.Messages || w.bytes > 2*w.limits.Bytes
	if isFull && len(w.msgs) > 0 {
		if err := w.flush(ctx, unfinished); err != nil {
			return err
		}
	}
	w.msgs = append(w.msgs, msgs...)
	w.bytes += len(record.Value)
	w.checkpoint.Messages += uint64(growth)
	return nil
}

// flush writes the batch with a checkpoint that names the unfinished sessions.
func (w *batchWriter) flush(ctx context.Context, unfinished []*session) error {
	w.checkpoint.Unfinished = nil
	for _, s := range unfinished {
		w.checkpoint.Unfinished = append(w.checkpoint.Unfinished, s.id)
	}
	if err := w.store.Commit(ctx, w.msgs, w.checkpoint); err != nil {
		return err
	}
	w.msgs = nil
	w.bytes = 0
	return nil
}

// publishView sends a task's view to plain NATS subscribers, to whom delivery is not promised. A view that
// does not fit in a message first loses its workflow's agents, which modifies task, and then its text.
func publishView(nc *nats.Conn, task *tasklog.Task) {
	maxData := stream.MaxData(nc)
	data := codec.MustMarshal(task)
	if len(data) > maxData && task.Workflow != nil {
		task.Workflow.OmitAgents()
		data = codec.MustMarshal(task)
	}
	if len(data) > maxData {
		data = codec.MustMarshal(abridged(task))
	}
	_ = nc.Publish(eventlog.TaskSubject(task), data)
}

// abridged returns a copy of a view without the fields that can be large.
func abridged(t *tasklog.Task) *tasklog.Task {
	short := &tasklog.Task{
		ID: t.ID, TaskID: t.TaskID, Session: t.Session, Run: t.Run, Source: t.Source, Kind: t.Kind,
		Status: t.Status, EndCause: t.EndCause, Finished: t.Finished, Settled: t.Settled,
		Background: t.Background, Ambient: t.Ambient, StartedAt: t.StartedAt, EndedAt: t.EndedAt,
		Usage: t.Usage, ExitCode: t.ExitCode, Life: t.Life, Abridged: true,
	}
	if t.Workflow != nil {
		short.Workflow = &tasklog.Workflow{AgentsOmitted: t.Workflow.AgentsOmitted, FailedAgentsOmitted: t.Workflow.FailedAgentsOmitted}
	}
	return short
}
