package fold

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Record is a piece of a session's state. Its key and value mean something only to the same
// [Version] of this package.
type Record struct {
	Key   string
	Value []byte
	// Task is the view in the record, if it is a task's. [Restore] does not need it.
	Task *tasklog.Task
}

type taskRecord struct {
	stored.Task
	State taskState `json:"state"`
	// Reported holds, by index, the reported state of each agent whose view shows another.
	Reported map[int]tasklog.AgentState `json:"reported,omitempty"`
}

type runRecord struct {
	stored.Run
	State runState `json:"state"`
}

type sessionRecord struct {
	stored.Session
	State     sessionState `json:"state"`
	Seen      []byte       `json:"seen,omitempty"`
	SeenPages int          `json:"seen_pages,omitzero"`
}

// Save returns the records that events have changed since the last call.
// The latest record of each key, taken together, is the session's whole state.
func (s *Session) Save() []Record {
	if !s.dirty {
		return nil
	}
	var records []Record
	for _, t := range s.unsaved {
		for _, m := range t.state.Marks {
			s.runByID[m.Run].dirty = true // its counts may have changed
		}
	}
	// Runs come first, so that a reader who follows the records knows a task's labels on sight.
	for _, r := range s.runs {
		if r.dirty {
			value := codec.MustMarshal(&runRecord{stored.Run{View: viewRun(r), Position: r.position}, r.state})
			records = append(records, Record{Key: stored.KindRun + "." + r.view.ID, Value: value})
			r.dirty = false
		}
	}
	slices.SortFunc(s.unsaved, byOrder)
	for _, t := range s.unsaved {
		record := s.recordTask(t)
		records = append(records, Record{stored.KindTask + "." + t.view.ID, codec.MustMarshal(record), &record.View})
		t.unsaved = false
	}
	for i, page := range s.seen.unsaved {
		number := s.seen.pages - len(s.seen.unsaved) + i
		records = append(records, Record{Key: stored.KindSeen + "." + strconv.Itoa(number), Value: codec.MustMarshal(page)})
	}
	value := codec.MustMarshal(&sessionRecord{stored.Session{View: s.View()}, s.state, s.seen.open, s.seen.pages})
	s.unsaved, s.seen.unsaved, s.dirty = nil, nil, false
	return append(records, Record{Key: stored.SessionKey, Value: value})
}

// TaskRecords returns each task's view with what queries need besides, in order of first mention.
func (s *Session) TaskRecords() []stored.Task {
	records := make([]stored.Task, 0, len(s.tasks))
	for _, t := range s.ordered() {
		records = append(records, s.storedTask(t))
	}
	return records
}

func (s *Session) storedTask(t *task) stored.Task {
	record := stored.Task{View: s.viewTask(t), Meta: t.meta}
	record.Meta.Runs = nil
	for _, m := range t.state.Marks {
		record.Meta.Runs = append(record.Meta.Runs, m.Run)
	}
	return record
}

func (s *Session) recordTask(t *task) *taskRecord {
	record := &taskRecord{Task: s.storedTask(t), State: t.state}
	if t.view.Workflow != nil {
		record.Reported = map[int]tasklog.AgentState{}
		for i, agent := range t.view.Workflow.Agents {
			if agent.State != record.View.Workflow.Agents[i].State {
				record.Reported[agent.Index] = agent.State
			}
		}
	}
	return record
}

var errIncomplete = errors.New("the records do not fit together")

// Restore returns the session that saved these records: the latest of each key, in any order.
func Restore(id string, records []Record) (*Session, error) {
	s := NewSession(id)
	var head sessionRecord
	for _, record := range records {
		if err := s.restore(record, &head); err != nil {
			return nil, fmt.Errorf("restore %s of session %s: %w", record.Key, id, err)
		}
	}
	s.state, s.seen.open = head.State, head.Seen
	s.seen.load(head.Seen)
	if !s.link(head.View.Runs) || len(s.tasks) != s.state.Tasks || s.seen.pages != head.SeenPages {
		return nil, fmt.Errorf("restore session %s: %w", id, errIncomplete)
	}
	return s, nil
}

func (s *Session) restore(record Record, head *sessionRecord) error {
	switch kind, _, _ := strings.Cut(record.Key, "."); kind {
	case stored.KindSession:
		return codec.Unmarshal(record.Value, head)
	case stored.KindSeen:
		var page []byte
		err := codec.Unmarshal(record.Value, &page)
		s.seen.load(page)
		s.seen.pages++
		return err
	case stored.KindRun:
		saved := runRecord{State: runState{Memo: source.Memo{}}}
		err := codec.Unmarshal(record.Value, &saved)
		s.runByID[saved.View.ID] = &run{view: saved.View, state: saved.State, position: saved.Position}
		return err
	case stored.KindTask:
		return s.restoreTask(record.Value)
	}
	return errIncomplete
}

func (s *Session) restoreTask(value []byte) error {
	var saved taskRecord
	if err := codec.Unmarshal(value, &saved); err != nil {
		return err
	}
	t := &task{view: saved.View, meta: saved.Meta, state: saved.State}
	lives := append(saved.View.EarlierLives, saved.View.LatestLife())
	if len(lives) != len(t.state.Lives) || slices.Contains(t.state.Lives, nil) || slices.Contains(t.state.Marks, nil) {
		return errIncomplete
	}
	for i, l := range t.state.Lives {
		l.Life = lives[i]
	}
	if w := t.view.Workflow; w != nil {
		for i, agent := range w.Agents {
			if state, differs := saved.Reported[agent.Index]; differs {
				w.Agents[i].State = state
			}
		}
	}
	s.tasks[t.view.TaskID] = t
	return nil
}

// link puts the runs in order and gives each its tasks. It reports whether all were there.
func (s *Session) link(runs []string) bool {
	for _, id := range runs {
		if s.runByID[id] == nil {
			return false
		}
		s.runs = append(s.runs, s.runByID[id])
	}
	for _, t := range s.ordered() {
		for _, m := range t.state.Marks {
			r := s.runByID[m.Run]
			if r == nil || t.life(m.Life) == nil {
				return false
			}
			r.tasks = append(r.tasks, t)
			if m.Listed {
				r.listed = append(r.listed, t)
			}
		}
	}
	return len(s.runs) == len(s.runByID)
}
