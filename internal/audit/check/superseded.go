package check

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

// latestReading returns the id of the run that stands for a run's input: the run itself, unless it has been
// superseded. It returns "" if the session has no such run.
func latestReading(state sessionState, id string) string {
	var visited []string
	run := state.Run(id)
	for run != nil && !slices.Contains(visited, run.ID) { // A recorder could claim a cycle.
		visited = append(visited, run.ID)
		run = state.Run(run.SupersededBy)
	}
	if len(visited) == 0 {
		return ""
	}
	return visited[len(visited)-1]
}

// readings returns the run, and then every run that it has superseded, directly or not.
func (e *Evidence) readings() []*tasklog.Run {
	runs := []*tasklog.Run{e.state.Run(e.runID)}
	for i := 0; i < len(runs); i++ {
		for _, id := range runs[i].Supersedes {
			listed := slices.ContainsFunc(runs, func(run *tasklog.Run) bool { return run.ID == id })
			if earlier := e.state.Run(id); earlier != nil && !listed {
				runs = append(runs, earlier)
			}
		}
	}
	return runs
}

// creditedShares returns one share for each task that the fold credits to any reading of the run's input.
func (e *Evidence) creditedShares() []fold.TaskShare {
	var shares []fold.TaskShare
	indexOfTask := map[string]int{}
	for _, run := range slices.Backward(e.readings()) {
		for _, share := range e.state.TaskShares(run.ID) {
			i, known := indexOfTask[share.Task.ID]
			if !known {
				indexOfTask[share.Task.ID] = len(shares)
				shares = append(shares, share)
				continue
			}
			mergeLives([]*fold.TaskShare{&shares[i], &share})
			shares[i].Inherited = shares[i].Inherited && share.Inherited
		}
	}
	return shares
}
