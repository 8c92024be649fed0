package check

import (
	"maps"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// Evidence is what is known of one run.
type Evidence struct {
	run    string
	state  *fold.Session
	frames int
	// partial is true if the run is of one of a session's several files.
	partial bool
	// named holds the tasks that the run's frames are about.
	named map[string]bool
}

func newEvidence(run string, state *fold.Session) *Evidence {
	return &Evidence{run: run, state: state, named: map[string]bool{}}
}

func (e *Evidence) note(event *tasklog.Event) {
	if event.Type == tasklog.EventFrame || event.Type == tasklog.EventFill {
		e.frames++
		if e.frames == 1 {
			d := registry.Dialect(event.Dialect)
			e.partial = d != nil && d.Sparse
		}
		e.named[event.Task] = true
	}
}

// parts adds to the fold's parts the tasks whose frames another recording of the process brought
// first. The fold takes a frame once, but it is evidence of every run that holds it.
func (e *Evidence) parts() []fold.TaskShare {
	parts, rest := e.state.TaskShares(e.run), maps.Clone(e.named)
	for i := range parts {
		delete(rest, parts[i].Task.TaskID)
	}
	for _, id := range slices.Sorted(maps.Keys(rest)) {
		if t := e.state.Task(id); t != nil {
			parts = append(parts, fold.TaskShare{Task: *t, Lives: []int{t.Life}})
		}
	}
	return parts
}

// partsOf returns each run's parts. A session's files tell one story between them, so each of
// those runs has a part in every life that any of them spoke of.
func partsOf(runs []*Evidence) [][]fold.TaskShare {
	parts := make([][]fold.TaskShare, len(runs))
	shared := map[string][]*fold.TaskShare{}
	for i, e := range runs {
		parts[i] = e.parts()
		for j := range parts[i] {
			if part := &parts[i][j]; e.partial && !part.Inherited {
				shared[part.Task.ID] = append(shared[part.Task.ID], part)
			}
		}
	}
	for _, ofTask := range shared {
		var lives []int
		for _, part := range ofTask {
			lives = append(lives, part.Lives...)
		}
		slices.Sort(lives)
		lives = slices.Compact(lives)
		for _, part := range ofTask {
			part.Lives = lives
		}
	}
	return parts
}

// Partial reports whether the run is of one of a session's files on disk. A process leaves several,
// so one alone says little of how it went.
func (e *Evidence) Partial() bool { return e.partial }

// Open reports whether more of the run is expected.
func (e *Evidence) Open() bool { return e.state.Run(e.run).Status == tasklog.RunOpen }

// unsettled reports whether the run has ended a task whose outcome may yet change.
func (e *Evidence) unsettled() bool {
	return slices.ContainsFunc(e.state.Pending(), func(p fold.Pending) bool { return p.Run == e.run && p.Unsettled != nil })
}
