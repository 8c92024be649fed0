package index

import (
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// ListFolded lists the tasks of a session that is in no index, such as one folded up to a point in
// its past, just as an index would. The state must never have been saved. A negative limit is none.
func ListFolded(state *fold.Session, by tasklog.Filter, sort string, limit int) (tasks []tasklog.Task, total, hidden int, err error) {
	t, session := &Index{table: newTable(0)}, state.View()
	f, err := t.compile(&by)
	if err != nil {
		return nil, 0, 0, err
	}
	for _, id := range session.Runs {
		t.run(session.ID, id).fill(state.Run(id))
	}
	for _, text := range session.Current {
		id, _ := parseID(text) // the fold made it
		t.session(session.ID).current = append(t.session(session.ID).current, id)
	}
	records := map[string]*stored.Task{}
	for _, saved := range state.Save() {
		if saved.Task == nil {
			continue
		}
		record := &stored.Task{}
		if err := cmp.Or(codec.Unmarshal(saved.Value, record), t.putTask(record, 0)); err != nil {
			return nil, 0, 0, err
		}
		records[record.View.ID] = record
	}

	find := t.newest
	if sort == query.SortTokens {
		find = t.largest
	}
	if limit < 0 || limit > len(records) {
		limit = len(records) + 1
	}
	rows, total, hidden := find(f, nil, limit)
	tasks = make([]tasklog.Task, len(rows))
	for i, r := range rows {
		tasks[i] = records[formatID(r.id)].View
	}
	return tasks, total, hidden, nil
}
