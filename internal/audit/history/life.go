package history

import "github.com/tasklog-dev/tasklog"

// AtLife returns a view as of one of the task's lives. Once the next life has begun, the end of that
// one shows only among the earlier lives.
func AtLife(t *tasklog.Task, life int) tasklog.Task {
	v := *t
	if life < 1 || life > len(v.EarlierLives) {
		return v
	}
	l := v.EarlierLives[life-1]
	v.Life, v.EarlierLives, v.Finished, v.Settled, v.CanStop = life, v.EarlierLives[:life-1], true, true, false
	v.Status, v.NativeStatus, v.EndCause, v.StartedAt, v.EndedAt = l.Status, l.NativeStatus, l.EndCause, l.StartedAt, l.EndedAt
	v.Usage, v.Summary, v.Error, v.ExitCode = l.Usage, l.Summary, l.Error, l.ExitCode
	v.Activity, v.LastTool, v.Workflow = "", "", nil
	return v
}
