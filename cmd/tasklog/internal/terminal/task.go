package terminal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Task writes all that is known of a task.
func (p *Printer) Task(t *tasklog.Task, detail Detail) {
	p.headline(t)
	status := textfmt.Outcome(t.Status, t.EndCause)
	if t.NativeStatus != "" && t.NativeStatus != string(t.Status) {
		status += fmt.Sprintf(", in its words %q", t.NativeStatus)
	}
	activity := Field{Name: "Activity", Value: t.Activity}
	if t.Kind == tasklog.KindWorkflow {
		activity = Field{Name: "Current agent", Value: currentAgents(t)}
	}
	if t.Finished {
		activity.Value = ""
	}
	exit := ""
	if t.ExitCode != nil {
		exit = strconv.Itoa(*t.ExitCode)
	}
	p.Fields(
		Field{Name: "Task", Value: fmt.Sprintf("%s (id %s)", t.TaskID, t.ID)},
		Field{Name: "Also known as", Value: strings.Join(t.Aliases, ", ")},
		Field{Name: "Copy of", Value: t.SameAs},
		Field{Name: "Type", Value: typeOf(t)},
		Field{Name: "Status", Value: status, Style: looks[string(t.Status)].style},
		Field{Name: "Exit code", Value: exit},
		activity,
		Field{Name: "Command", Value: t.Command},
		Field{Name: "Model", Value: t.Model},
		Field{Name: "Elapsed", Value: p.elapsed(t)},
		Field{Name: "Tokens", Value: number(t.Usage.Tokens)},
		Field{Name: "Tool uses", Value: number(t.Usage.ToolUses)},
		Field{Name: "Started", Value: textfmt.Timestamp(t.StartedAt)},
		Field{Name: "Moved", Value: moved(t)},
		Field{Name: "Stop asked", Value: textfmt.Timestamp(t.StopRequestedAt)},
		Field{Name: "Ended", Value: textfmt.Timestamp(t.EndedAt)},
		Field{Name: "Notice", Value: noticeDelivery(t)},
		Field{Name: "Summary", Value: t.Summary},
		Field{Name: "Error", Value: t.Error, Style: Red},
		Field{Name: "Output file", Value: t.OutputFile},
		Field{Name: "Details", Value: textfmt.Labels(t.Details)},
		Field{Name: "Parent", Value: t.Parent},
		Field{Name: "Session", Value: t.Session},
		Field{Name: "Run", Value: t.Run},
	)
	if len(t.EarlierLives) > 0 {
		p.Blank()
		p.earlierLives(t)
	}
	if w := t.Workflow; w != nil && len(w.Phases)+len(w.Agents) > 0 {
		p.Blank()
		p.Tree(t, detail)
	}
}

func (p *Printer) headline(t *tasklog.Task) {
	p.line(sign(p, t.Status) + " " + p.Styled(Bold, cmp.Or(t.Title, t.Command, t.TaskID)))
	p.Blank()
}

func typeOf(t *tasklog.Task) string {
	kind := string(t.Kind)
	if t.NativeType != "" && t.NativeType != kind {
		kind += " (" + t.NativeType + ")"
	}
	return fmt.Sprintf("%s, %s, from %s", kind, cmp.Or(hiddenAs(t), "background"), t.Source)
}

// moved says when a task went to the background, if it did not start there.
func moved(t *tasklog.Task) string {
	if after := t.BackgroundedAt.Sub(t.StartedAt); !t.StartedAt.IsZero() && after > 0 {
		return "to the background after " + textfmt.Duration(after)
	}
	return ""
}

func noticeDelivery(t *tasklog.Task) string {
	switch {
	case t.NoticeDelivered == nil:
		return ""
	case *t.NoticeDelivered:
		return "delivered to the model"
	}
	return "not delivered to the model"
}

func currentAgents(t *tasklog.Task) string {
	var labels []string
	if t.Workflow != nil {
		for _, agent := range t.Workflow.Agents {
			if agent.State == tasklog.AgentRunning {
				labels = append(labels, agent.Label)
			}
		}
	}
	const most = 5
	if len(labels) > most {
		labels = append(labels[:most], fmt.Sprintf("and %d more", len(labels)-most))
	}
	return cmp.Or(strings.Join(labels, ", "), t.Activity)
}

func (p *Printer) earlierLives(t *tasklog.Task) {
	p.line(p.paint(Bold, "Earlier lives") + p.paint(Faint, fmt.Sprintf("  this is life %d", t.Life)))
	rows := make([][]string, len(t.EarlierLives))
	for i, l := range t.EarlierLives {
		lasted := p.elapsed(&tasklog.Task{Finished: true, StartedAt: l.StartedAt, EndedAt: l.EndedAt, Usage: l.Usage})
		rows[i] = []string{
			fmt.Sprintf("  %s %d", sign(p, l.Status), i+1), styledState(p, l.Status), p.Styled(Faint, string(l.EndCause)),
			p.Styled(Faint, p.shortTime(l.StartedAt)), lasted, textfmt.Clean(cmp.Or(l.Summary, l.Error)),
		}
	}
	p.Table([]Column{{}, {}, {Spare: true}, {Spare: true}, {Right: true}, {}}, rows)
}
