package terminal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Run writes all that is known of a run.
func (p *Printer) Run(run *tasklog.Run) {
	user := run.User
	if user != "" {
		user += " (the recorder's own claim)"
	}
	otherIDs := slices.DeleteFunc(slices.Clone(run.SessionIDs), func(id string) bool { return id == run.Session })
	p.Fields(
		Field{Name: "Run", Value: run.ID},
		Field{Name: "Status", Value: string(run.Status), Style: stateStyle(run.Status)},
		Field{Name: "Exit", Value: cmp.Or(run.Signal, formatExitCode(run.ExitCode))},
		Field{Name: "Source", Value: string(run.Source) + " " + run.AgentVersion},
		Field{Name: "Model", Value: run.Model},
		Field{Name: "Input", Value: run.Input},
		Field{Name: "User", Value: user},
		Field{Name: "Host", Value: run.Host},
		Field{Name: "Folder", Value: run.Folder},
		Field{Name: "Branch", Value: run.Branch},
		Field{Name: "Commit", Value: run.Commit},
		Field{Name: "Labels", Value: textfmt.Labels(run.Labels)},
		Field{Name: "Started", Value: textfmt.Timestamp(run.StartedAt)},
		Field{Name: "Ended", Value: textfmt.Timestamp(run.EndedAt)},
		Field{Name: "Recorded", Value: textfmt.Timestamp(run.RecordedAt) + ", " + textfmt.Count(run.Events, "event")},
		Field{Name: "Cost", Value: textfmt.USD(run.CostUSD)},
		Field{Name: "Tasks", Value: cmp.Or(textfmt.ByStatus(run.Tasks), "none")},
		Field{Name: "Flaws", Value: textfmt.Flaws(run), Style: Red},
		Field{Name: "Not understood", Value: textfmt.NotUnderstood(run), Style: Yellow},
		Field{Name: "Supersedes", Value: strings.Join(run.Supersedes, ", ")},
		Field{Name: "Superseded by", Value: run.SupersededBy},
		Field{Name: "Session", Value: run.Session},
		Field{Name: "Also saw", Value: strings.Join(otherIDs, ", ")},
	)
}
