package fold

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
)

// TaskShare is the part that one run had in a task. The task may have lived before it, and since.
type TaskShare struct {
	Task tasklog.Task
	// Lives numbers the lives that the run spoke of, in order and counting from 1. It is never empty.
	Lives []int
	// Inherited is true if all that the run told of the task is a guess at an ending from before its time.
	Inherited bool
}

// TaskShares returns the part that a run had in each task that it spoke of, in order of first mention.
func (s *Session) TaskShares(run string) []TaskShare {
	r := s.runByID[run]
	if r == nil {
		return nil
	}
	parts := make([]TaskShare, 0, len(r.tasks))
	for _, t := range slices.SortedFunc(slices.Values(r.tasks), byOrder) {
		m := t.markOf(run)
		part := TaskShare{Task: s.viewTask(t), Inherited: m.Guessed && m.Ended && len(m.Started) == 0}
		for i, l := range t.state.Lives {
			if l.Serial == m.Life || slices.Contains(m.Started, l.Serial) || l.End.Run == run && l.EndCause == tasklog.EndReported {
				part.Lives = append(part.Lives, i+1)
			}
		}
		parts = append(parts, part)
	}
	return parts
}

// Lives returns the lives of the task with the agent's id, the latest last.
func (s *Session) Lives(id string) []tasklog.Life {
	t := s.tasks[id]
	if t == nil {
		return nil
	}
	lives := make([]tasklog.Life, len(t.state.Lives))
	for i, l := range t.state.Lives {
		lives[i] = l.Life
	}
	return lives
}
