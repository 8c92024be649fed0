package projector

import (
	"context"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// commit stores what has changed, with the checkpoint. If that takes several batches, each but the
// last names the sessions that it leaves unfinished.
func (f *folder) commit(ctx context.Context) error {
	if !f.inEpoch {
		f.checkpoint.BeginEpoch()
		f.inEpoch = true
	}
	dirty := f.sessions.dirty
	var batch []*nats.Msg
	size, limits := 0, stream.LimitsOf(f.log.JS.Conn())
	put := func(layout views.Layout, id string, record fold.Record, unfinished []*session) error {
		msgs, growth := f.store.Put(layout, id, record.Key, record.Value)
		if len(batch) > 0 && (len(batch)+len(msgs) >= limits.Messages || size > 2*limits.Bytes) {
			f.checkpoint.Unfinished = nil
			for _, s := range unfinished {
				f.checkpoint.Unfinished = append(f.checkpoint.Unfinished, s.id)
			}
			if err := f.store.Commit(ctx, batch, &f.checkpoint); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		batch, size = append(batch, msgs...), size+len(record.Value)
		f.checkpoint.Messages += uint64(growth)
		return nil
	}

	pending := make([][]fold.Pending, len(dirty))
	for i, s := range dirty {
		pending[i] = s.Pending()
		f.awake.set(s.id, pending[i] != nil)
	}
	if record, changed := f.awake.save(); changed {
		if err := put(f.awake.layout, ownSession, record, dirty); err != nil {
			return err
		}
	}
	var changed []*tasklog.Task
	for i, s := range dirty {
		for _, record := range s.save() {
			if err := put(s.layout, s.id, record, dirty[i:]); err != nil {
				return err
			}
			if record.Task != nil && f.clock != nil {
				changed = append(changed, record.Task)
			}
		}
	}
	f.checkpoint.Unfinished = nil
	if err := f.store.Commit(ctx, batch, &f.checkpoint); err != nil {
		return err
	}

	for _, task := range changed {
		publish(f.log.JS.Conn(), task)
	}
	if f.clock != nil {
		for i, s := range dirty {
			f.clock.watch(s.id, pending[i])
		}
	}
	f.sessions.saved()
	f.progress(f.checkpoint.Seq)
	return nil
}

// publish tells plain subscribers of a task's view. It is best effort, as they know.
func publish(nc *nats.Conn, task *tasklog.Task) {
	room := stream.MaxData(nc)
	data := codec.MustMarshal(task)
	if w := task.Workflow; len(data) > room && w != nil {
		w.AgentsOmitted, w.Agents = len(w.Agents), nil
		data = codec.MustMarshal(task)
	}
	if len(data) > room {
		data = codec.MustMarshal(abridged(task))
	}
	_ = nc.Publish(eventlog.TaskSubject(task), data)
}

// abridged returns a view with little but its ids and status, for when its text is too large to send.
func abridged(t *tasklog.Task) *tasklog.Task {
	short := &tasklog.Task{
		ID: t.ID, TaskID: t.TaskID, Session: t.Session, Run: t.Run, Source: t.Source, Kind: t.Kind,
		Status: t.Status, EndCause: t.EndCause, Finished: t.Finished, Settled: t.Settled,
		Background: t.Background, Ambient: t.Ambient, StartedAt: t.StartedAt, EndedAt: t.EndedAt,
		Usage: t.Usage, ExitCode: t.ExitCode, Life: t.Life, Abridged: true,
	}
	if t.Workflow != nil {
		short.Workflow = &tasklog.Workflow{AgentsOmitted: t.Workflow.AgentsOmitted}
	}
	return short
}

// The projector's own record is kept under the one session id that no event can have.
const ownSession, awakeKey = "", "awake._"

// awake is the set of sessions that wait on the clock. It is stored, so that a projector that takes
// over finds them without reading every view.
type awake struct {
	sessions map[string]struct{}
	layout   views.Layout
	changed  bool
}

func newAwake() awake { return awake{sessions: map[string]struct{}{}, layout: views.Layout{}} }

func (a *awake) load(ctx context.Context, store views.Store) error {
	values, layout, err := store.Load(ctx, ownSession)
	if err != nil {
		return err
	}
	a.layout = layout
	var ids []string
	if value := values[awakeKey]; value != nil {
		err = codec.Unmarshal(value, &ids)
	} else {
		err = store.CheckAbsent(ctx, ownSession, awakeKey)
	}
	for _, id := range ids {
		a.sessions[id] = struct{}{}
	}
	return err
}

func (a *awake) set(id string, waits bool) {
	if _, did := a.sessions[id]; did == waits {
		return
	}
	a.changed = true
	if waits {
		a.sessions[id] = struct{}{}
	} else {
		delete(a.sessions, id)
	}
}

func (a *awake) save() (record fold.Record, changed bool) {
	if !a.changed {
		return record, false
	}
	a.changed = false
	return fold.Record{Key: awakeKey, Value: codec.MustMarshal(slices.Sorted(maps.Keys(a.sessions)))}, true
}
