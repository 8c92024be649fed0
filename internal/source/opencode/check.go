package opencode

import (
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// checkType is the one type of frame that has no counterpart among opencode's events.
const checkType = "tasklog.checked"

// Check is what the server's lists showed of a task that had not been heard to end.
type Check struct {
	// Running is false if nothing showed the task to be at work.
	Running bool
	// Answered is true if the task was waiting for permission, and no request is open for it now.
	Answered bool
}

// Frame returns the frame that logs a check of a task.
func (c Check) Frame(t Task, at time.Time) wire.Object {
	data := object("sessionID", wire.Quote(t.Root), "taskID", wire.Quote(t.ID), "lifeID", wire.Quote(t.Life),
		"running", strconv.FormatBool(c.Running), "answered", strconv.FormatBool(c.Answered))
	return object("created", millis(at), "type", wire.Quote(checkType), "data", data.JSON())
}

func parseCheck(e *event, frame wire.Object) {
	data := frame.Object("data")
	e.kind, e.at, e.session = taskChecked, frame.Time("created"), data.Text("sessionID")
	e.check = Check{Running: data.True("running"), Answered: data.True("answered")}
}

func (s *Selector) takeCheck(ses *session, e *event, frame wire.Object) {
	data := frame.Object("data")
	t := &task{Task: Task{ID: data.Text("taskID"), Life: data.Text("lifeID"), Root: ses.root}}
	if c := s.calls.get(t.Life); c != nil && c.task != nil {
		t = c.task
	}
	if t.over || t.ID == "" {
		return
	}
	if e.check.Answered {
		t.requests, t.Waiting = nil, false
	}
	if !e.check.Running {
		s.lose(t)
	} else if t.Session != "" {
		s.revive(t)
	}
	s.store(t, nil, e, frame)
}

func checkUpdates(u source.Update, c Check) (updates []source.Update) {
	if c.Answered {
		u.Signal, u.Status = source.SetStatus, tasklog.StatusRunning
		updates = append(updates, u)
	}
	u.Signal, u.Status = source.Progress, ""
	if !c.Running {
		u.Signal, u.Vanished = source.End, true
	}
	return append(updates, u)
}
