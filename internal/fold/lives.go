package fold

import (
	"cmp"
	"slices"
)

// This file keeps a task's lives, and finds them without a search. A subagent may be resumed thousands of
// times, and its latest frame must cost no more than its first.

// lifeIndex follows from a task's lives, so it is not saved.
type lifeIndex struct {
	// bySerial holds each life at its serial less 1.
	bySerial []*foldedLife
	// byKey and byCall hold the earliest life with each id that is not empty.
	byKey, byCall earliestLives
	// firstUnannounced is an index into the lives. No life before it is due an ending.
	firstUnannounced int
}

// earliestLives maps an id to the earliest life that has it. The zero value is empty.
type earliestLives map[string]*foldedLife

func (m *earliestLives) add(id string, life *foldedLife) {
	if id == "" {
		return
	}
	if *m == nil {
		*m = earliestLives{}
	}
	if other := (*m)[id]; other == nil || life.index < other.index {
		(*m)[id] = life
	}
}

// indexLives builds the index of a task that has been restored. It reports false unless the serials count from 1.
func (t *foldedTask) indexLives() bool {
	t.lives.bySerial = make([]*foldedLife, len(t.state.Lives))
	for i, life := range t.state.Lives {
		if life.Serial < 1 || life.Serial > len(t.state.Lives) {
			return false
		}
		life.index = i
		t.lives.bySerial[life.Serial-1] = life
		t.identify(life, life.Key, life.Call)
	}
	return !slices.Contains(t.lives.bySerial, nil)
}

// insertLife adds a running life at an index among the task's lives.
func (t *foldedTask) insertLife(index int) *foldedLife {
	life := newLife(len(t.state.Lives) + 1)
	t.state.Lives = slices.Insert(t.state.Lives, index, life)
	t.lives.bySerial = append(t.lives.bySerial, life)
	for i, moved := range t.state.Lives[index:] {
		moved.index = index + i
	}
	for _, inRun := range t.state.Runs {
		inRun.firstUnstarted = min(inRun.firstUnstarted, index)
	}
	t.mayNeedEnding(life)
	return life
}

// identify gives a life the agent's id for it and the id of its tool call, where it has none. Either may be empty.
func (t *foldedTask) identify(life *foldedLife, key, call string) {
	life.Key = cmp.Or(life.Key, key)
	life.Call = cmp.Or(life.Call, call)
	t.lives.byKey.add(life.Key, life)
	t.lives.byCall.add(life.Call, life)
}

// mayNeedEnding must be called for each life but the latest that an event may settle, so that
// [foldedTask.updateMeta] looks at it.
func (t *foldedTask) mayNeedEnding(life *foldedLife) {
	t.lives.firstUnannounced = min(t.lives.firstUnannounced, life.index)
}

func (t *foldedTask) latestLife() *foldedLife { return t.state.Lives[len(t.state.Lives)-1] }

// lifeBefore returns the life that precedes one of the task's lives, or nil.
func (t *foldedTask) lifeBefore(life *foldedLife) *foldedLife {
	if life.index == 0 {
		return nil
	}
	return t.state.Lives[life.index-1]
}

// lifeBySerial returns the life with a serial, or nil.
func (t *foldedTask) lifeBySerial(serial int) *foldedLife {
	if serial < 1 || serial > len(t.lives.bySerial) {
		return nil
	}
	return t.lives.bySerial[serial-1]
}

// currentLife returns the life that a run is at. A run that is new to the task is taken to be at the latest.
func (t *foldedTask) currentLife(inRun *taskInRun) *foldedLife {
	return cmp.Or(t.lifeBySerial(inRun.Life), t.latestLife())
}

// findUnstarted returns the earliest life that matches among those whose start a run has not recorded, or nil.
func (t *foldedTask) findUnstarted(inRun *taskInRun, matches func(*foldedLife) bool) *foldedLife {
	lives := t.state.Lives
	for inRun.firstUnstarted < len(lives) && inRun.sawStartOf(lives[inRun.firstUnstarted]) {
		inRun.firstUnstarted++
	}
	for _, life := range lives[inRun.firstUnstarted:] {
		if matches(life) && !inRun.sawStartOf(life) {
			return life
		}
	}
	return nil
}

func (r *taskInRun) sawStartOf(life *foldedLife) bool {
	_, found := slices.BinarySearch(r.Starts, life.Serial)
	return found
}

// addStart notes that the run has recorded the start of a life.
func (r *taskInRun) addStart(life *foldedLife) {
	if i, found := slices.BinarySearch(r.Starts, life.Serial); !found {
		r.Starts = slices.Insert(r.Starts, i, life.Serial)
	}
}

// addToolUseID adds a call to the view's list, unless it is empty or there already.
func (t *foldedTask) addToolUseID(call string) {
	if call == "" || t.toolUseIDs[call] {
		return
	}
	if t.toolUseIDs == nil {
		t.toolUseIDs = map[string]bool{}
	}
	t.toolUseIDs[call] = true
	t.view.ToolUseIDs = append(t.view.ToolUseIDs, call)
}
