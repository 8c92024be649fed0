package faults

import (
	"cmp"
	"context"
	"strconv"
	"syscall"
	"time"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// takeoverKind is how a standby comes to hold the lease of a paused projector.
type takeoverKind int

const (
	leaseExpires takeoverKind = iota
	// leaseTaken clears the lease at once. The pause is then so short that the paused projector has no
	// reason to suspect that it was replaced.
	leaseTaken
)

// forceTakeover pauses the active projector, and resumes it once a standby has moved the views on.
func (a *audit) forceTakeover(kind takeoverKind) {
	active := a.awaitProgress(0)
	for _, p := range a.services {
		if p.pid() != active {
			continue
		}
		p.signal(syscall.SIGSTOP)
		defer p.signal(syscall.SIGCONT)
		paused := time.Now()
		if kind == leaseTaken {
			a.clearLease()
		}
		a.awaitProgress(active)
		if kind == leaseExpires {
			a.takeovers = append(a.takeovers, time.Since(paused).Round(100*time.Millisecond))
		}
	}
}

// clearLease frees the projector's lease. If that fails, the takeover just waits for the lease to expire.
func (a *audit) clearLease() {
	const lease = control.Key[string]("lease")
	store := control.Open(a.log.JS)
	_, revision, _ := lease.Get(a.t.Context(), store)
	_, _ = lease.Swap(a.t.Context(), store, "", revision)
}

// awaitProgress waits until the views move on under a healthy projector whose pid is not exceptPID, and
// returns that projector's pid.
func (a *audit) awaitProgress(exceptPID int) (pid int) {
	var firstFolded uint64
	eventually(a.t, "a projector moves the views on", func() bool {
		state, err := protocol.Projector.CallHedged(a.t.Context(), a.log.JS.Conn(), struct{}{})
		healthy := err == nil && state.Trouble == "" && state.PID != 0
		if !healthy || state.PID == exceptPID {
			return false
		}
		pid = state.PID
		folded := a.folded.Load()
		firstFolded = cmp.Or(firstFolded, folded)
		return folded > firstFolded
	})
	return pid
}

// followCheckpoints checks, until ctx ends, that no generation ever goes back. A stale projector's
// commit would do that, though its later ones might hide it. Views in which the harness has damaged a block
// are excepted: if they lose their tail, they rightly go on from an earlier checkpoint.
func (a *audit) followCheckpoints(ctx context.Context) {
	latest := map[string]views.Checkpoint{}
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		serving, _, err := views.Serving.Get(ctx, control.Open(a.log.JS))
		if err != nil {
			continue
		}
		name := serving.Name
		subject := "tasklog.views." + name + ".checkpoint"
		reader, err := stream.Read(ctx, a.log.JS, views.Open(a.log.JS, name).Name, subject, latest[name].Revision+1)
		if err != nil {
			continue
		}
		for msg, err := reader.Next(); err == nil; msg, err = reader.Next() {
			checkpoint, err := views.ParseCheckpoint(&msg)
			wentBack := checkpoint.Seq < latest[name].Seq && !a.wasDamaged(strconv.Itoa(serving.Number))
			if err != nil || wentBack {
				a.report("the views went back from event %d to event %d (%v)", latest[name].Seq, checkpoint.Seq, err)
			}
			latest[name] = checkpoint
			a.folded.Store(checkpoint.Seq)
		}
		reader.Close()
	}
}
