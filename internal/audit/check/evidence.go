package check

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// sessionState is what a check reads of a [fold.Session].
type sessionState interface {
	Run(id string) *tasklog.Run
	Task(key string) *tasklog.Task
	Lives(key string) []tasklog.Life
	TaskShares(runID string) []fold.TaskShare
	Pending() []fold.Pending
}

// Evidence is what is known of one run.
type Evidence struct {
	runID string
	// state is the fold of the run's whole session. The runs of one session share it.
	state sessionState
	// frames counts the run's frames, including those that filled a gap.
	frames int
	// partial is true if the run records only one of a session's several files.
	partial bool
	// mentioned holds the keys of the tasks that the run's frames are about.
	mentioned map[string]bool
	// parent is the task that the whole run works for, if any.
	parent string
	// inFiles is true for the run of a process whose tasks are in the session's partial runs.
	inFiles bool
	// since, if not zero, is the start of the process for whose sake a partial run is checked.
	since time.Time
}

func newEvidence(runID string, state sessionState) *Evidence {
	return &Evidence{runID: runID, state: state, mentioned: map[string]bool{}}
}

// Partial reports whether the run records only one of a session's files on disk. A process leaves several,
// so one alone says little about how it went.
func (e *Evidence) Partial() bool { return e.partial }

// Open reports whether more of the run is expected.
func (e *Evidence) Open() bool { return e.state.Run(e.runID).Status == tasklog.RunOpen }

// unsettled reports whether the run has ended a task whose outcome may yet change.
func (e *Evidence) unsettled() bool {
	return slices.ContainsFunc(e.state.Pending(), func(p fold.Pending) bool { return p.Run == e.runID && p.Unsettled != nil })
}

// observe takes the run's next event. The caller applies the event to the state.
func (e *Evidence) observe(event *tasklog.Event) {
	if event.Type == tasklog.EventRunOpened {
		var opened stored.Opened
		_ = codec.Unmarshal(event.Data, &opened) // The fold counts the event if it is unreadable.
		e.parent = cmp.Or(e.parent, opened.Parent)
		e.inFiles = e.inFiles || opened.InFiles
	}
	if event.Type != tasklog.EventFrame && event.Type != tasklog.EventFill {
		return
	}
	if e.frames == 0 {
		dialect := registry.Dialect(event.Dialect)
		e.partial = dialect != nil && dialect.Sparse
	}
	e.frames++
	e.mentioned[fold.KeyOfEvent(event)] = true
}

// shares returns the run's share in each task that it mentions.
//
// The fold credits a frame only to the first recording of a process that brought it, but the frame is
// evidence for every run that holds it. So a task for which the fold gives this run no share is added
// with its latest life.
func (e *Evidence) shares() []fold.TaskShare {
	shares := e.creditedShares()
	uncredited := maps.Clone(e.mentioned)
	for i := range shares {
		delete(uncredited, fold.KeyOf(&shares[i].Task))
	}
	for _, id := range slices.Sorted(maps.Keys(uncredited)) {
		if task := e.state.Task(id); task != nil {
			shares = append(shares, fold.TaskShare{Task: *task, Lives: []int{task.Life}})
		}
	}
	return e.withoutEarlierLives(shares)
}

// sharesByRun returns the shares of each run, in the order of runs. The files of a session together
// describe one process, so each partial run gets a share in every life that any of them mentions.
func sharesByRun(runs []*Evidence) [][]fold.TaskShare {
	shares := make([][]fold.TaskShare, len(runs))
	partialByTask := map[string][]*fold.TaskShare{}
	for i, evidence := range runs {
		shares[i] = evidence.shares()
		if !evidence.partial {
			continue
		}
		for j := range shares[i] {
			share := &shares[i][j]
			if !share.Inherited {
				partialByTask[share.Task.ID] = append(partialByTask[share.Task.ID], share)
			}
		}
	}
	for _, sharesOfTask := range partialByTask {
		mergeLives(sharesOfTask)
	}
	return shares
}

// mergeLives gives each of the shares in one task the lives of all of them.
func mergeLives(shares []*fold.TaskShare) {
	var lives []int
	for _, share := range shares {
		lives = append(lives, share.Lives...)
	}
	slices.Sort(lives)
	lives = slices.Compact(lives)
	for _, share := range shares {
		share.Lives = lives
	}
}
