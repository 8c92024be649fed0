package fold

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

var errInconsistent = errors.New("the records do not fit together")

// Restore returns the session that saved these records, which must be the latest of each key and may be
// in any order. It fails if a record cannot be decoded, is missing, or contradicts the others.
func Restore(id string, records []Record) (*Session, error) {
	session := NewSession(id)
	var saved sessionRecord
	for _, record := range records {
		if err := session.restoreRecord(record, &saved); err != nil {
			return nil, fmt.Errorf("restore %s of session %s: %w", record.Key, id, err)
		}
	}
	if err := session.finishRestore(&saved); err != nil {
		return nil, fmt.Errorf("restore session %s: %w", id, err)
	}
	return session, nil
}

// restoreRecord adds one record to the session. The session's own record refers to all the others, so
// it is only decoded into saved, for finishRestore.
func (s *Session) restoreRecord(record Record, saved *sessionRecord) error {
	kind, _, _ := strings.Cut(record.Key, ".")
	switch kind {
	case stored.KindSession:
		return codec.Unmarshal(record.Value, saved)
	case stored.KindSeen:
		return s.restoreSeenPage(record.Value)
	case stored.KindRun:
		return s.restoreRun(record.Value)
	case stored.KindTask:
		return s.restoreTask(record.Value)
	default:
		return errInconsistent
	}
}

func (s *Session) restoreSeenPage(value []byte) error {
	var page []byte
	if err := codec.Unmarshal(value, &page); err != nil {
		return err
	}
	s.seen.loadPage(page)
	s.seen.fullPages++
	return nil
}

func (s *Session) restoreRun(value []byte) error {
	// An empty memo is not saved, and a dialect must be able to write to it.
	saved := runRecord{State: runState{Memo: source.Memo{}}}
	if err := codec.Unmarshal(value, &saved); err != nil {
		return err
	}
	s.runByID[saved.View.ID] = &foldedRun{view: saved.View, state: saved.State, position: saved.Position, cost: saved.Cost}
	return nil
}

// restoreTask decodes a task's record and undoes viewTask: the lives get their public halves back from
// the view, and a workflow's agents their reported states.
func (s *Session) restoreTask(value []byte) error {
	var saved taskRecord
	if err := codec.Unmarshal(value, &saved); err != nil {
		return err
	}
	task := &foldedTask{key: KeyOf(&saved.View), view: saved.View, meta: saved.Meta, state: saved.State}

	viewLives := append(saved.View.EarlierLives, saved.View.LatestLife())
	hasNull := slices.Contains(task.state.Lives, nil) || slices.Contains(task.state.Runs, nil)
	if hasNull || len(viewLives) != len(task.state.Lives) {
		return errInconsistent
	}
	for i, life := range task.state.Lives {
		life.Life = viewLives[i]
	}
	if !task.indexLives() {
		return errInconsistent
	}
	task.view.ToolUseIDs = nil
	for _, call := range saved.View.ToolUseIDs {
		task.addToolUseID(call)
	}

	if workflow := task.view.Workflow; workflow != nil {
		for i, agent := range workflow.Agents {
			if state, differs := saved.ReportedStates[agent.Index]; differs {
				workflow.Agents[i].State = state
			}
		}
	}
	s.tasks[task.key] = task
	return nil
}

// finishRestore applies the session's own record once all the others are in. It checks that they are
// the records that it counts, and puts the runs in order.
func (s *Session) finishRestore(saved *sessionRecord) error {
	s.state = saved.State
	s.seen.partialPage = saved.PartialPage
	s.seen.loadPage(saved.PartialPage)

	countsMatch := len(s.runByID) == len(saved.View.Runs) &&
		len(s.tasks) == saved.State.TaskCount &&
		s.seen.fullPages == saved.FullPages
	if !countsMatch {
		return errInconsistent
	}
	for _, id := range saved.View.Runs {
		run := s.runByID[id]
		if run == nil {
			return errInconsistent
		}
		s.runs = append(s.runs, run)
	}
	return s.linkTasksToRuns()
}

// linkTasksToRuns rebuilds each run's lists of tasks, which are not saved.
func (s *Session) linkTasksToRuns() error {
	for _, task := range s.tasksInOrder() {
		for _, inRun := range task.state.Runs {
			run := s.runByID[inRun.Run]
			if run == nil || task.lifeBySerial(inRun.Life) == nil {
				return errInconsistent
			}
			run.tasks = append(run.tasks, task)
			if inRun.Listed {
				run.listed = append(run.listed, task)
			}
		}
	}
	return nil
}
