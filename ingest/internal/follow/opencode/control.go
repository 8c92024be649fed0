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

// handleControl carries out a request to stop a task or move it to the background. It uses the request only to
// identify the task, and takes everything else from what the server has said. A request can therefore affect
// nothing but a live task. It does not run on the follower's goroutine.
func (f *follower) handleControl(ctx context.Context, request protocol.OwnerRequest) error {
	f.mu.Lock()
	conn := f.conn
	live := f.selector.Live()
	f.mu.Unlock()
	if conn == nil {
		return protocol.ErrRefused.Withf("the opencode server of task %s is away", request.Task.TaskID)
	}
	i := slices.IndexFunc(live, func(task opencode.Task) bool {
		return task.ID == request.Task.TaskID && task.Root == request.Task.Session
	})
	if i < 0 {
		return protocol.ErrRefused.Withf("opencode is not running task %s", request.Task.TaskID)
	}
	task := live[i]
	_, folder, _ := f.lookUpSession(task.Session)
	caller := opencode.Session{ID: task.Session, Folder: folder}

	var err error
	switch request.Action {
	case protocol.ActionStop:
		err = stopTask(ctx, conn, caller, task, live)
	case protocol.ActionBackground:
		err = moveTaskToBackground(ctx, conn, caller, task)
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return protocol.ErrRefused.Withf("opencode cannot %s task %s: %v", request.Action, task.ID, err)
	}
	return nil
}

// stopTask ends a task that the session caller started. It refuses if that would also end a live task other
// than the task's own descendants.
func stopTask(ctx context.Context, conn server, caller opencode.Session, task opencode.Task, live []opencode.Task) error {
	switch {
	case task.Kind() == tasklog.KindAgent:
		return conn.interrupt(ctx, opencode.Session{ID: task.ID, Folder: caller.Folder})
	case task.Kind() == tasklog.KindShell && task.Job != "":
		return conn.removeShell(ctx, caller, task.Job)
	case task.Background:
		return errors.New("it has no request that cancels a tool's job")
	}
	// The only way left is to interrupt the turn that is waiting for the call. That ends the caller, if it is
	// a subagent, and the caller's other foreground calls. In version 1 it ends those in the background too.
	for _, other := range live {
		isCaller := other.ID == task.Session
		isSibling := other.ID != task.ID && other.Session == task.Session
		endsWithTurn := !other.Background || conn.protocol() == opencode.V1
		if isCaller || (isSibling && endsWithTurn) {
			return fmt.Errorf("the only way is to interrupt its turn, which would stop task %s too", other.ID)
		}
	}
	return conn.interrupt(ctx, caller)
}

func moveTaskToBackground(ctx context.Context, conn server, caller opencode.Session, task opencode.Task) error {
	// A waiting subagent has started, but any other waiting call has not, so there is nothing to move.
	if task.Waiting && task.Kind() != tasklog.KindAgent {
		return errors.New("it is waiting for permission or for an answer")
	}
	return conn.moveToBackground(ctx, caller, task.Kind())
}
