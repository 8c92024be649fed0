package opencode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
)

// obey carries out an order. It takes only the task's name from the order, and the rest from what
// the server itself has said, so an order can reach nothing but a live task.
func (f *follower) obey(ctx context.Context, order protocol.OwnerRequest) error {
	f.mu.Lock()
	conn, live := f.conn, f.selector.Live()
	f.mu.Unlock()
	i := slices.IndexFunc(live, func(t opencode.Task) bool { return t.ID == order.Task.TaskID && t.Root == order.Task.Session })
	switch {
	case conn == nil:
		return protocol.ErrRefused.Withf("the opencode server of task %s is away", order.Task.TaskID)
	case i < 0:
		return protocol.ErrRefused.Withf("opencode is not running task %s", order.Task.TaskID)
	}
	t := live[i]
	_, folder, _ := f.where(t.Session)
	caller := opencode.Session{ID: t.Session, Folder: folder}
	var err error
	switch order.Action {
	case protocol.ActionStop:
		err = stop(ctx, conn, caller, t, live)
	case protocol.ActionBackground:
		if t.Waiting && t.Kind() != tasklog.KindAgent {
			err = errors.New("it is waiting for permission")
		} else {
			err = conn.background(ctx, caller, t.Kind())
		}
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return protocol.ErrRefused.Withf("opencode cannot %s task %s: %v", order.Action, t.ID, err)
	}
	return nil
}

// stop ends a task, and no other that is not its own.
func stop(ctx context.Context, conn server, caller opencode.Session, t opencode.Task, live []opencode.Task) error {
	switch {
	case t.Kind() == tasklog.KindAgent:
		return conn.interrupt(ctx, opencode.Session{ID: t.ID, Folder: caller.Folder})
	case t.Kind() == tasklog.KindShell && t.Job != "":
		return conn.removeShell(ctx, caller, t.Job)
	case t.Background:
		return errors.New("it has no request that cancels a tool's job")
	}
	// What is left is to interrupt the turn that waits for the call. In version 1 that also ends
	// the session's subagents in the background.
	for _, other := range live {
		isCaller := other.ID == t.Session
		isSibling := other.ID != t.ID && other.Session == t.Session
		if isCaller || isSibling && (!other.Background || conn.protocol() == opencode.V1) {
			return fmt.Errorf("the only way is to interrupt its turn, which would stop task %s too", other.ID)
		}
	}
	return conn.interrupt(ctx, caller)
}
