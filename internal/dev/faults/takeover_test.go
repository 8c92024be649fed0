package faults

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// depose pauses the active projector, and wakes it once a standby has moved the views on. If the
// lease is taken from it, that is so soon that it has no reason to suspect anything.
func (a *audit) depose(takeLease bool) {
	health := func() (pid int, folded uint64) {
		state, err := protocol.Projector.CallHedged(a.t.Context(), a.log.JS.Conn(), struct{}{})
		if err != nil || state.Trouble != "" {
			return 0, 0
		}
		return state.PID, a.folded.Load()
	}
	// moves returns a projector, other than one, under which the views are seen to change.
	moves := func(other int) (pid int) {
		var before uint64
		eventually(a.t, "a projector moves the views on", func() bool {
			var folded uint64
			if pid, folded = health(); pid == 0 || pid == other {
				return false
			}
			before = cmp.Or(before, folded)
			return folded > before
		})
		return pid
	}
	active := moves(0)
	for _, d := range a.services {
		if d.pid() == active {
			d.signal(syscall.SIGSTOP)
			defer d.signal(syscall.SIGCONT)
			paused := time.Now()
			if takeLease {
				const lease = control.Key[string]("lease")
				store := control.Open(a.log.JS)
				_, revision, _ := lease.Get(a.t.Context(), store)
				_, _ = lease.Swap(a.t.Context(), store, "", revision) // failing that, the takeover takes its time
			}
			if moves(active); !takeLease {
				a.takeovers = append(a.takeovers, time.Since(paused).Round(100*time.Millisecond))
			}
		}
	}
}

// followCheckpoints checks, until ctx ends, that no generation ever goes back. A stale projector's
// commit would do that, though its later ones might cover the traces.
func (a *audit) followCheckpoints(ctx context.Context) {
	latest := map[string]views.Checkpoint{}
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		serving, _, err := views.Serving.Get(ctx, control.Open(a.log.JS))
		if err != nil {
			continue
		}
		name := serving.Name
		reader, err := stream.Read(ctx, a.log.JS, views.Open(a.log.JS, name).Name, "tasklog.views."+name+".checkpoint", latest[name].Revision+1)
		if err != nil {
			continue
		}
		for msg, err := reader.Next(); err == nil; msg, err = reader.Next() {
			checkpoint, err := views.ParseCheckpoint(&msg)
			if err != nil || checkpoint.Seq < latest[name].Seq {
				a.find("the views went back from event %d to event %d (%v)", latest[name].Seq, checkpoint.Seq, err)
			}
			latest[name] = checkpoint
			a.folded.Store(checkpoint.Seq)
		}
		reader.Close()
	}
}
