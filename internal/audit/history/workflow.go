package history

import (
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// A workflow on disk is told by two files. Its journal has a row for each start and end of an agent, without
// times. Its final file has the times, but is one frame at the very end. This file dates the rows by the final
// file, and takes the final file apart into updates at those times.

// impliedUpdate is something that a final file tells of an earlier time.
type impliedUpdate struct {
	file *entry
	tree source.Tree
	// row is the row of the journal that tells the same, if there is one. Otherwise at gives the place.
	row *entry
	at  time.Time
}

// agentRows is the rows of a journal about one agent of the final file.
type agentRows struct {
	// starts has one row for each attempt.
	starts []*entry
	end    *entry
}

// dateJournals dates the rows of the journals, and returns the updates that the final files imply.
func dateJournals(runs []*surveyedRun) []impliedUpdate {
	var tasks []string
	finalFiles := map[string]*entry{}
	rows := map[string][]*entry{}
	isListed := map[identity]bool{}
	for _, run := range runs {
		for _, e := range run.entries {
			if e.tree == nil || isListed[e.identity] {
				continue
			}
			isListed[e.identity] = true
			if e.role == journalRow {
				rows[e.task] = append(rows[e.task], e)
				continue
			}
			if finalFiles[e.task] == nil {
				tasks = append(tasks, e.task)
			}
			finalFiles[e.task] = e
		}
	}

	var implied []impliedUpdate
	for _, task := range tasks {
		file := finalFiles[task]
		implied = append(implied, impliedUpdate{file: file, tree: source.Tree{Phases: file.tree.Phases}})
		rowsByID := groupRows(rows[task])
		for _, agent := range file.tree.Agents {
			trace := file.tree.Traces[agent.Index]
			implied = append(implied, dateAgent(file, agent, trace.EndedAt, rowsByID[trace.ID])...)
		}
	}
	return implied
}

// groupRows returns, for the id of each attempt in a journal, the rows of its agent up to that attempt.
func groupRows(rows []*entry) map[string]agentRows {
	rowsByID := map[string]agentRows{}
	startsByIndex := map[int][]*entry{}
	for _, row := range rows {
		for _, agent := range row.tree.Agents {
			id := row.tree.Traces[agent.Index].ID
			ofAttempt := rowsByID[id]
			if agent.State.Live() {
				startsByIndex[agent.Index] = append(startsByIndex[agent.Index], row)
				ofAttempt.starts = startsByIndex[agent.Index]
			} else {
				ofAttempt.end = row
			}
			rowsByID[id] = ofAttempt
		}
	}
	delete(rowsByID, "")
	return rowsByID
}

// dateAgent dates the rows of an agent of a final file, and returns the updates that lead to its entry there.
func dateAgent(file *entry, final tasklog.Agent, endedAt time.Time, rows agentRows) []impliedUpdate {
	var updates []impliedUpdate
	imply := func(agent tasklog.Agent, at time.Time, row *entry) {
		if row != nil && !at.IsZero() {
			row.at = at
			row.dated = true
		}
		if row != nil || !at.IsZero() {
			updates = append(updates, impliedUpdate{file: file, tree: source.Tree{Agents: []tasklog.Agent{agent}}, row: row, at: at})
		}
	}

	// A workflow that is run again goes on in the same journal. Starts beyond the agent's attempts are from before.
	attempts := max(final.Attempt, 1)
	starts := rows.starts[max(len(rows.starts)-attempts, 0):]
	var firstStart *entry
	agent := tasklog.Agent{
		Index:         final.Index,
		Phase:         final.Phase,
		Label:         final.Label,
		Model:         final.Model,
		PromptPreview: final.PromptPreview,
		Cached:        final.Cached,
		QueuedAt:      final.QueuedAt,
	}
	if len(starts) == attempts {
		firstStart = starts[0]
	}
	if attempts > 1 && firstStart != nil { // The final label is that of the last attempt.
		agent.Label = firstStart.tree.Agents[0].Label
	}

	if final.StartedAt.IsZero() || final.QueuedAt.Before(final.StartedAt) {
		agent.State = tasklog.AgentQueued
		imply(agent, final.QueuedAt, nil)
	}
	agent.State = tasklog.AgentRunning
	agent.StartedAt = final.StartedAt
	agent.Attempt = min(final.Attempt, 1)
	if final.Cached { // It was done at once.
		agent = final
	}
	imply(agent, final.StartedAt, firstStart)
	if firstStart != nil {
		for _, retry := range starts[1:] {
			agent.Attempt++
			if agent.Attempt == attempts {
				agent.Label = final.Label
			}
			imply(agent, time.Time{}, retry)
		}
	}
	if final.State != "" && !final.State.Live() {
		imply(final, endedAt, rows.end)
	}
	return updates
}

// placeJournalRow returns the place of a journal's row, given the place that it must follow and the next time that
// its run has. A row that nothing dates is put as late as it can be, so that no view shows an agent before its time.
func (p *placer) placeJournalRow(e *entry, floor place, nextDue time.Time) place {
	if len(e.tree.Agents) == 0 {
		return place{floor.due, e.place.rank}
	}
	latest := placeAt(nextDue, e)
	if !e.dated && e.stored.After(floor.due) {
		latest = latest.notAfter(placeAt(e.stored, e))
	}
	if nextDue.IsZero() && !e.live {
		lastKnown := p.lastOfFiles.notBefore(p.lastMention[e.task])
		latest = latest.notAfter(lastKnown.justAfter())
	}
	return p.beforeEnd(e.task, latest)
}

// beforeEnd returns a place, or the one just before the end of a workflow if that is earlier.
func (p *placer) beforeEnd(task string, wanted place) place {
	if end, known := p.firstEnd[task]; known {
		return wanted.notAfter(end.justBefore())
	}
	return wanted
}

// placeImplied returns the entry of an implied update. All rows must have been placed.
func (p *placer) placeImplied(update impliedUpdate) *entry {
	file := update.file
	e := &entry{
		seq:     file.seq,
		run:     file.run,
		task:    file.task,
		stored:  file.stored,
		at:      update.at,
		implied: &source.Update{Task: file.task, IfKnown: true, ByTime: true, Tree: &update.tree},
	}
	start := p.firstMention[e.task].justAfter()
	switch {
	case update.row != nil:
		e.place = update.row.place
	case update.at.IsZero():
		e.place = start
	default:
		e.place = p.beforeEnd(e.task, place{update.at, file.place.rank}).notBefore(start)
	}
	return e
}

// impliedStates holds the state to which implied updates have brought each agent so far.
type impliedStates map[agentKey]tasklog.AgentState

type agentKey struct {
	task  string
	index int
}

func (s impliedStates) note(update *source.Update) {
	if update.Tree == nil {
		return
	}
	for _, agent := range update.Tree.Agents {
		s[agentKey{update.Task, agent.Index}] = agent.State
	}
}

// dropOutdated removes from a frame's facts the agents that it shows in an earlier state than they have reached.
// A stream tells of a change a little after the time that the final file gives it.
func (s impliedStates) dropOutdated(_ string, facts source.Facts) {
	for _, update := range facts.Updates {
		if update.Tree == nil || update.Tree.Provisional {
			continue
		}
		update.Tree.Agents = slices.DeleteFunc(update.Tree.Agents, func(agent tasklog.Agent) bool {
			switch s[agentKey{update.Task, agent.Index}] {
			case "", tasklog.AgentQueued:
				return false
			case tasklog.AgentRunning:
				return agent.State == tasklog.AgentQueued
			default:
				return agent.State == tasklog.AgentQueued || agent.State == tasklog.AgentRunning
			}
		})
	}
}
