package fold

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
)

// TaskShare is the part that one run had in a task. The task may have had other lives before and since.
type TaskShare struct {
	Task tasklog.Task
	// Lives numbers the lives that the run mentioned, in order and counting from 1. It is never empty.
	Lives []int
	// Inherited is true if the run only guessed at how the task had ended in an earlier process.
	Inherited bool
}

// TaskShares returns the part that a run had in each task that it mentioned, in the order in which the
// session first mentioned them.
func (s *Session) TaskShares(runID string) []TaskShare {
	run := s.runByID[runID]
	if run == nil {
		return nil
	}
	shares := make([]TaskShare, 0, len(run.tasks))
	for _, task := range slices.SortedFunc(slices.Values(run.tasks), byFirstMention) {
		inRun := task.inRun(runID)
		share := TaskShare{
			Task:      s.viewTask(task),
			Inherited: inRun.BeganWithGuess && inRun.Ended && len(inRun.Starts) == 0,
		}
		for i, life := range task.state.Lives {
			reportedEnd := life.End.Run == runID && life.EndCause == tasklog.EndReported
			if life.Serial == inRun.Life || inRun.sawStartOf(life) || reportedEnd {
				share.Lives = append(share.Lives, i+1)
			}
		}
		shares = append(shares, share)
	}
	return shares
}

// Lives returns the lives of the task with a key, oldest first, or nil if there is no such task.
func (s *Session) Lives(key string) []tasklog.Life {
	task := s.tasks[key]
	if task == nil {
		return nil
	}
	lives := make([]tasklog.Life, len(task.state.Lives))
	for i, life := range task.state.Lives {
		lives[i] = life.Life
	}
	return lives
}
