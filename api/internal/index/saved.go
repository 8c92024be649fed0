package index

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// saver puts a table's entries on sheets. A later entry names a session or a run by its number.
type saver struct {
	sheetWriter
	sessions map[*session]int64
	runs     map[*run]int64
}

// restorer reads what a saver wrote. Each of its methods mirrors one of the saver's.
type restorer struct {
	sheetReader
	table    *table
	sessions []*session
	runs     []*run
	// spoke is scratch space for the runs of a row.
	spoke []*run
}

func (s *saver) session(v *session) {
	s.sessions[v] = int64(len(s.sessions))
	s.putText(v.id)
	s.put(int64(len(v.current)))
	for _, id := range v.current {
		s.put(int64(id))
	}
}

func (s *restorer) session() {
	v := &session{id: s.text(), current: make([]uint64, s.next())}
	for i := range v.current {
		v.current[i] = uint64(s.next())
	}
	s.sessions, s.table.sessions[v.id] = append(s.sessions, v), v
}

func (s *saver) run(r *run) {
	s.runs[r] = int64(len(s.runs))
	s.putText(r.id, string(r.status), string(r.source))
	s.put(s.sessions[r.session], int64(r.revision), int64(r.events), r.since, r.recorded, int64(r.unreadable))
	s.put(int64(len(r.sessionIDs)))
	s.putText(r.sessionIDs...)
	s.put(int64(len(r.labels)))
	for key, value := range r.labels {
		s.putText(key, value)
	}
}

func (s *restorer) run() {
	r := &run{
		id: s.text(), status: tasklog.RunStatus(s.text()), source: tasklog.Source(s.text()),
		session: s.sessions[s.next()], revision: uint64(s.next()), events: uint64(s.next()),
		since: s.next(), recorded: s.next(), unreadable: int(s.next()),
	}
	for range s.next() {
		r.sessionIDs = append(r.sessionIDs, s.text())
	}
	if count := s.next(); count > 0 {
		r.labels = make(map[string]string, count)
		for range count {
			key := s.text()
			r.labels[key] = s.text()
		}
	}
	s.runs, s.table.runs[r.id] = append(s.runs, r), r
}

func (r *row) flags() [5]*bool {
	return [...]*bool{&r.class.hidden, &r.hearsay, &r.orphaned, &r.gone, &r.relived}
}

func (s *saver) row(r *row) {
	var flags int64
	for i, flag := range r.flags() {
		if *flag {
			flags |= 1 << i
		}
	}
	s.put(int64(r.id), int64(r.revision), int64(r.born), r.since, r.lastEvent-r.since, r.tokens, s.sessions[r.session])
	s.put(int64(r.class.status), int64(r.class.kind), int64(r.class.source), int64(r.held), int64(r.lasted), flags)
	s.putText(r.data)
	s.put(int64(r.textAt), int64(r.parentAt), int64(r.endingsAt), int64(len(r.runs.all)))
	for _, run := range r.runs.all {
		number, known := s.runs[run]
		if !known {
			number = -1 // it is being pruned
		}
		s.put(number)
	}
	s.work(r.work)
}

func (s *restorer) row(r *row) {
	r.id, r.revision, r.born, r.since = uint64(s.next()), uint64(s.next()), uint64(s.next()), s.next()
	r.lastEvent, r.tokens, r.session = r.since+s.next(), s.next(), s.sessions[s.next()]
	r.class.status, r.class.kind, r.class.source = uint8(s.next()), uint8(s.next()), uint8(s.next())
	r.held, r.lasted = stored.StatusSet(s.next()), lasted(s.next())
	flags := s.next()
	for i, flag := range r.flags() {
		*flag = flags&(1<<i) != 0
	}
	r.packed = packed{s.text(), uint32(s.next()), uint32(s.next()), uint32(s.next())}
	s.spoke = s.spoke[:0]
	for range s.next() {
		if number := s.next(); number >= 0 {
			s.spoke = append(s.spoke, s.runs[number])
		}
	}
	r.runs, r.work = setOf(s.spoke), s.work()
}

func (s *saver) work(w *work) {
	if w == nil {
		w = &work{}
	}
	s.putText(w.model, w.workflow)
	s.put(int64(len(w.shares)))
	for _, share := range w.shares {
		s.putText(share.model)
		s.put(share.tokens, int64(share.agents), int64(share.failed))
	}
}

func (s *restorer) work() *work {
	model, workflow := s.text(), s.text()
	var shares []share
	for range s.next() {
		shares = append(shares, share{s.text(), s.next(), uint32(s.next()), uint32(s.next())})
	}
	if workflow == "" && shares == nil {
		return s.table.workBy(model)
	}
	return &work{model, workflow, shares}
}
