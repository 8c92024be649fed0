package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/audit/repair"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/textfmt"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

// maxListedLosses is how many runs the text lists. JSON has them all.
const maxListedLosses = 50

// repairReport is what `repair --json` prints.
type repairReport struct {
	// Repaired is false if there was no loss to account for.
	Repaired bool `json:"repaired"`
	// Messages counts those that this repair found to be gone or unreadable, but for a lost tail.
	Messages uint64 `json:"messages"`
	// Events counts what the log holds.
	Events uint64 `json:"events"`
	// Losses lists the runs that have ever lost events.
	Losses []*bundle.Loss `json:"losses"`
	// SetAside is the folder that holds the bytes that could not be read, if there are any.
	SetAside string `json:"set_aside,omitempty"`
	// Flaws lists what is wrong and is not a loss, such as an event that was changed.
	Flaws []*bundle.Flaw `json:"flaws"`
}

func (a *app) repairCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Account for what a damaged log has lost",
		Long: "Check the log, keep every event that can be read, and log what is lost, so that `verify` passes again.\n" +
			"Nothing is deleted. It lists the runs that lost events; ingesting their input again brings those back.\n" +
			"It exits 0 if the log is sound afterwards, and 3 if it has flaws that are not losses.",
		Example: `  tasklog repair
  tasklog repair --json | jq -r '.losses[] | select(.filled | not) | .input'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.repair(cmd.Context())
			switch {
			case err != nil:
				return err
			case asJSON:
				err = terminal.JSON(a.out, report)
			default:
				a.printRepair(report)
			}
			if len(report.Flaws) > 0 {
				return exitf(exitCheck, "the log has flaws that are not losses, and that a repair must not hide:%s\n"+
					"`tasklog prune RUN` removes a run with its flaws.", listFlaws(report.Flaws))
			}
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func (a *app) repair(ctx context.Context) (*repairReport, error) {
	log, err := a.connectToLog(ctx)
	if err != nil {
		return nil, err
	}
	nc := a.link.JS.Conn()
	if a.link.Private() {
		a.link.Home.UseReserve()
		if err := a.link.Home.Check(ctx, nc); err != nil {
			return nil, err
		}
	}
	if err := protocol.AwaitViews(ctx, a.link.JS.Conn()); err != nil {
		return nil, fmt.Errorf("a repair needs a service with views: %w", err)
	}
	result, err := repair.Run(ctx, log, func() error {
		_, err := a.rebuild(ctx, api.RebuildOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}
	_ = protocol.AwaitViews(ctx, a.link.JS.Conn()) // only so that `status` is quiet at once; the repair is done either way
	report := &repairReport{
		Repaired: result.Repaired, Messages: result.Messages, Events: result.Events,
		Losses: append([]*bundle.Loss{}, result.Losses...), Flaws: append([]*bundle.Flaw{}, result.Flaws...),
	}
	if aside, _ := os.ReadDir(a.link.Home.QuarantineDir()); a.link.Private() && len(aside) > 0 { // there is no folder without damage
		report.SetAside = a.link.Home.QuarantineDir()
	}
	return report, nil
}

func (a *app) printRepair(r *repairReport) {
	events := textfmt.Count(r.Events, "event")
	switch {
	case r.Repaired:
		a.out.Printf("The log had lost events, and now says so. It keeps the %s that can be read.", events)
	case len(r.Flaws) == 0:
		a.out.Printf("Nothing needed repair: the log holds %s.", events)
	}
	open := unfilled(r.Losses)
	if len(open) > 0 {
		a.out.Blank()
		a.printLosses(open)
		a.out.Blank()
		a.out.Printf("To bring them back, give `tasklog ingest` what they were recorded from: saved output, a Claude Code folder or a bundle.")
	} else if r.Repaired {
		a.out.Printf("No run is known to lack frames. Ingesting recent input again is harmless, and adds any that are missing.")
	}
	if r.SetAside != "" && (r.Repaired || len(open) > 0) {
		a.out.Printf("The bytes that could not be read are kept in %s.", r.SetAside)
	}
}

func unfilled(losses []*bundle.Loss) []*bundle.Loss {
	return slices.DeleteFunc(slices.Clone(losses), func(l *bundle.Loss) bool { return l.Filled })
}

func (a *app) printLosses(losses []*bundle.Loss) {
	var rows [][]string
	for _, l := range losses[:min(len(losses), maxListedLosses)] {
		rows = append(rows, []string{l.ID, textfmt.Short(l.Session), textfmt.Clean(l.Input), describeLoss(l)})
	}
	a.out.Table([]terminal.Column{{Title: "RUN"}, {Title: "SESSION"}, {Title: "INPUT"}, {Title: "LOST"}}, rows)
	if more := len(losses) - len(rows); more > 0 {
		a.out.Printf("and %d more, which --json lists", more)
	}
}

func describeLoss(l *bundle.Loss) string {
	text := textfmt.Count(l.Events, "event")
	if l.Whole {
		text += ": the whole run"
	} else {
		var spans []string
		for _, span := range l.Ordinals {
			spans = append(spans, strings.TrimSuffix(fmt.Sprintf("%d to %d", span.From, span.To), fmt.Sprintf(" to %d", span.From)))
		}
		text += ": no. " + strings.Join(spans, ", ")
	}
	if l.Filled {
		text += " (recorded again since)"
	}
	return text
}
