package terminal

import (
	"cmp"
	"strconv"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Why writes how a task came to its status.
func (p *Printer) Why(t *tasklog.Task, changes []history.Change) {
	p.headline(t)
	rows := make([][]string, len(changes))
	for i, c := range changes {
		var at, life string
		if !c.At.IsZero() {
			at = c.At.Local().Format("2006-01-02T" + clockLayout)
		}
		if t.Life > 1 {
			life = strconv.Itoa(c.Life)
		}
		basis := textfmt.Cause(cmp.Or(c.EndCause, tasklog.EndReported))
		if c.Inferred && c.EndCause == "" {
			basis = "inferred: the run went on after all"
		}
		rows[i] = []string{
			strconv.FormatUint(c.Event.Seq, 10), p.paint(Faint, at), life, styledState(p, c.Status), textfmt.Clean(registry.EventName(c.Event)), basis,
		}
	}
	p.Table([]Column{
		{Title: "SEQ", Right: true}, {Title: "TIME", Spare: true}, {Title: "LIFE", Right: true},
		{Title: "STATUS"}, {Title: "EVENT"}, {Title: "HOW IT IS KNOWN"},
	}, rows)
}
