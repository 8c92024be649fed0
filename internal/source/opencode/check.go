package opencode

import (
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// checkType is the type of a [Check]'s frame. It is the one type that opencode itself never sends.
const checkType = "tasklog.checked"

// Check is what the server's lists showed of a task whose end had not been seen.
type Check struct {
	// Running is false if nothing showed the task to be at work.
	Running bool
	// Answered is true if the task was waiting for the user, and no request is open for it now.
	Answered bool
}

// Frame returns the frame that logs a check of a task.
func (c Check) Frame(t Task, at time.Time) wire.Object {
	data := objectOf(
		"sessionID", wire.Quote(t.Root),
		"taskID", wire.Quote(t.ID),
		"lifeID", wire.Quote(t.Life),
		"running", strconv.FormatBool(c.Running),
		"answered", strconv.FormatBool(c.Answered),
	)
	return objectOf("created", millisJSON(at), "type", wire.Quote(checkType), "data", data.JSON())
}

func parseCheck(e *event, frame wire.Object) {
	data := frame.Object("data")
	e.kind = taskChecked
	e.at = frame.Time("created")
	e.session = data.Text("sessionID")
	e.check = Check{Running: data.True("running"), Answered: data.True("answered")}
}

// handleCheck keeps the check of a task, unless the task has ended meanwhile. The selector need not know
// the task, because an earlier follower may have recorded its launch.
func (s *Selector) handleCheck(ses *session, e *event, frame wire.Object) {
	data := frame.Object("data")
	t := &task{Task: Task{ID: data.Text("taskID"), Life: data.Text("lifeID"), Root: ses.root}}
	c := s.calls.get(t.Life)
	sawLaunch := c != nil && c.task != nil
	if sawLaunch {
		t = c.task
	}
	if t.ended || t.ID == "" {
		return
	}
	if e.check.Answered {
		t.requests = nil
		t.Waiting = false
	}
	if !e.check.Running {
		s.markNotLive(t)
	} else if sawLaunch {
		s.markLive(t)
	}
	s.keep(t, e, frame)
}

// checkUpdates returns what a check says about the task that base names.
func checkUpdates(base source.Update, check Check) []source.Update {
	var updates []source.Update
	if check.Answered {
		answered := base
		answered.Signal = source.SetStatus
		answered.Status = tasklog.StatusRunning
		updates = append(updates, answered)
	}
	found := base
	if check.Running {
		found.Signal = source.Progress
	} else {
		found.Signal = source.End
		found.Vanished = true
	}
	return append(updates, found)
}
