package index

import (
	"strings"

	"github.com/tasklog-dev/tasklog/internal/stored"
)

const rowsPerSheet = 16 << 10

// sheet is some rows of a snapshot: their numbers one after the other, and their strings joined.
// Rows read from it share its text and one array, so a million of them take few allocations.
type sheet struct {
	Rows    int
	Numbers []int64
	Text    string
}

func newSheet(rows []*row, sessions map[*session]int, runs map[*run]int) *sheet {
	s := &sheet{Rows: len(rows)}
	var joined strings.Builder
	put := func(numbers ...int64) { s.Numbers = append(s.Numbers, numbers...) }
	text := func(texts ...string) {
		for _, text := range texts {
			put(int64(len(text)))
			joined.WriteString(text)
		}
	}
	for _, r := range rows {
		var flags int64
		for i, flag := range r.flags() {
			if *flag {
				flags |= 1 << i
			}
		}
		put(int64(r.id), int64(r.revision), int64(r.born), r.since, r.lastEvent-r.since, r.tokens, int64(sessions[r.session]),
			int64(r.class.status), int64(r.class.kind), int64(r.class.source), int64(r.held), int64(r.lasted), flags)
		text(r.names, r.text, r.parent)
		put(int64(len(r.runs)))
		for _, run := range r.runs {
			number, known := runs[run]
			if !known {
				number = -1 // it is being pruned
			}
			put(int64(number))
		}
		put(int64(len(r.endings)))
		for _, e := range r.endings {
			put(int64(e.seq), int64(e.life), int64(e.status))
		}
		var w work
		if r.work != nil {
			w = *r.work
		}
		text(w.model, w.workflow)
		put(int64(len(w.shares)))
		for _, share := range w.shares {
			text(share.model)
			put(share.tokens, int64(share.agents), int64(share.failed))
		}
	}
	s.Text = joined.String()
	return s
}

func (r *row) flags() [5]*bool {
	return [...]*bool{&r.class.hidden, &r.hearsay, &r.orphaned, &r.gone, &r.relived}
}

// rows reads what newSheet wrote, in the same order.
func (s sheet) rows(t *table, sessions []*session, runs []*run) []row {
	next := func() (n int64) {
		n, s.Numbers = s.Numbers[0], s.Numbers[1:]
		return n
	}
	text := func() (text string) {
		length := next()
		text, s.Text = s.Text[:length], s.Text[length:]
		return text
	}
	rows := make([]row, s.Rows)
	for i := range rows {
		r := &rows[i]
		r.id, r.revision, r.born, r.since = uint64(next()), uint64(next()), uint64(next()), next()
		r.lastEvent, r.tokens, r.session = r.since+next(), next(), sessions[next()]
		r.class.status, r.class.kind, r.class.source, r.held, r.lasted = uint8(next()), uint8(next()), uint8(next()), stored.Held(next()), lasted(next())
		flags := next()
		for i, flag := range r.flags() {
			*flag = flags&(1<<i) != 0
		}
		r.names, r.text, r.parent = text(), text(), text()
		for range next() {
			if number := next(); number >= 0 && r.runs == nil {
				r.runs = runs[number : number+1 : number+1]
			} else if number >= 0 {
				r.runs = append(r.runs, runs[number])
			}
		}
		for range next() {
			r.endings = append(r.endings, ending{uint64(next()), uint32(next()), uint8(next())})
		}
		model, workflow := text(), text()
		var shares []share
		for range next() {
			shares = append(shares, share{text(), next(), uint32(next()), uint32(next())})
		}
		if r.work = t.workBy(model); workflow != "" || shares != nil {
			r.work = &work{model, workflow, shares}
		}
	}
	return rows
}
