package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
)

// taskScope is where `wait` looks for tasks that may be yet to start.
type taskScope struct {
	sources []tasklog.Source
	// session is a whole id. A prefix would not do, because night-4 may be yet to start while night-42 exists.
	session string
}

func (s taskScope) isZero() bool { return len(s.sources) == 0 && s.session == "" }

// filterFor returns a filter that selects the scope's tasks with a task_id, and perhaps others.
func (s taskScope) filterFor(taskID string) tasklog.Filter {
	searchable := fmt.Sprintf("%.100s", taskID) // a search sees only the start of an id
	return tasklog.Filter{All: true, Source: s.sources, Session: s.session, Text: searchable}
}

// isNamed reports whether a task that filterFor selects is an original with the task_id.
func (s taskScope) isNamed(task *tasklog.Task, taskID string) bool {
	fitsOnlyByPrefix := s.session != "" && task.Session != s.session && strings.HasPrefix(task.Session, s.session)
	return task.TaskID == taskID && task.SameAs == "" && !fitsOnlyByPrefix
}

// awaitStart returns the id of the one task in a scope that has a task_id. If there is none, it says so and waits.
func (a *app) awaitStart(ctx context.Context, client *api.Client, scope taskScope, taskID string) (id string, err error) {
	synced := false
	for change, err := range client.Watch(ctx, scope.filterFor(taskID), "") {
		switch {
		case err != nil:
			return "", err
		case change.Type == tasklog.ChangeReset:
			synced = false
			id = ""
		case change.Type == tasklog.ChangeSynced:
			synced = true
			if id == "" {
				a.printNote(change.Note)
				a.warn("waiting for task %q to start", taskID)
			}
		case change.Task != nil && scope.isNamed(change.Task, taskID):
			isSecondMatch := id != "" && id != change.ID
			if isSecondMatch {
				return "", fmt.Errorf("%q fits more than one task; name one in full, as in --source %q --session %q",
					taskID, change.Task.Source, change.Task.Session)
			}
			id = change.ID
		}
		if synced && id != "" {
			break
		}
	}
	return id, nil
}
