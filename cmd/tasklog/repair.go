package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/audit/repair"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// maxListedLosses is how many runs are listed as text. JSON has them all.
const maxListedLosses = 50

// repairReport is what `repair --json` prints.
type repairReport struct {
	// Repaired is false if there was no loss to account for.
	Repaired bool `json:"repaired"`
	// Messages counts the messages that this repair found to be gone or unreadable. It does not count those
	// lost from the end of the log.
	Messages uint64 `json:"messages"`
	// Events counts the events that the log holds.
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
		Short: "Record what a damaged log has lost",
		Long: "Check the log, keep every event that can be read, and record what is lost, so that `verify` passes again.\n" +
			"Nothing is deleted. The command lists the runs that lost events; ingest their input again to bring\n" +
			"those events back. It exits 0 if the log is sound afterwards, and 3 if it has flaws other than losses.",
		Example: `  tasklog repair
  tasklog repair --json | jq -r '.losses[] | select(.filled | not) | .input'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.repair(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				err = terminal.JSON(a.out, report)
			} else {
				a.printRepair(report)
			}
			if len(report.Flaws) > 0 {
				return exitf(exitCheckFailed, "the log has flaws that are not losses, and that a repair must not hide:%s\n"+
					"`tasklog prune RUN` removes a run with its flaws.", listFlaws(report.Flaws))
			}
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// repair has the daemon mend its files, if the log is the daemon's, and then records the log's losses.
func (a *app) repair(ctx context.Context) (*repairReport, error) {
	log, err := a.connectToLog(ctx)
	if err != nil {
		return nil, err
	}
	if a.conn.Private() {
		a.conn.Home.ReleaseReserveIfFull()
		if err := a.conn.Home.RepairStore(ctx, a.conn.JS.Conn()); err != nil {
			return nil, err
		}
	}
	if err := a.conn.AwaitViews(ctx); err != nil {
		return nil, fmt.Errorf("a repair needs a service with views: %w", err)
	}
	rebuildViews := func() error {
		_, err := a.rebuild(ctx, api.RebuildOptions{})
		return err
	}
	result, err := repair.Run(ctx, log, rebuildViews)
	if err != nil {
		return nil, err
	}
	// The repair is done. This wait only keeps a `status` right after it from still warning, so it may fail.
	_ = a.conn.AwaitViews(ctx)

	return &repairReport{
		Repaired: result.Repaired,
		Messages: result.Messages,
		Events:   result.Events,
		Losses:   nonNil(result.Losses),
		SetAside: a.quarantineDir(),
		Flaws:    nonNil(result.Flaws),
	}, nil
}

// quarantineDir returns the folder in which the daemon has set unreadable bytes aside, or "" if it has none.
func (a *app) quarantineDir() string {
	if !a.conn.Private() {
		return ""
	}
	dir := a.conn.Home.QuarantineDir()
	entries, _ := os.ReadDir(dir) // the folder exists only after damage
	if len(entries) == 0 {
		return ""
	}
	return dir
}

func (a *app) printRepair(report *repairReport) {
	events := textfmt.Count(report.Events, "event")
	switch {
	case report.Repaired:
		a.out.Printf("The log had lost events, and now says so. It keeps the %s that can be read.", events)
	case len(report.Flaws) == 0:
		a.out.Printf("Nothing needed repair: the log holds %s.", events)
	}

	stillMissing := slices.DeleteFunc(slices.Clone(report.Losses), func(loss *bundle.Loss) bool { return loss.Filled })
	switch {
	case len(stillMissing) > 0:
		a.out.Blank()
		a.printLosses(stillMissing)
		a.out.Blank()
		a.out.Printf("To bring them back, give `tasklog ingest` what they were recorded from: saved output, a Claude Code folder or a bundle.")
	case report.Repaired:
		a.out.Printf("No run is known to lack frames. Ingesting recent input again is harmless, and adds any that are missing.")
	}

	mentionedLosses := report.Repaired || len(stillMissing) > 0
	if mentionedLosses && report.SetAside != "" {
		a.out.Printf("The bytes that could not be read are kept in %s.", report.SetAside)
	}
}

func (a *app) printLosses(losses []*bundle.Loss) {
	columns := []terminal.Column{{Title: "RUN"}, {Title: "SESSION"}, {Title: "INPUT"}, {Title: "LOST"}}
	var rows [][]string
	for _, loss := range losses[:min(len(losses), maxListedLosses)] {
		rows = append(rows, []string{loss.ID, textfmt.Short(loss.Session), textfmt.Clean(loss.Input), describeLoss(loss)})
	}
	a.out.Table(columns, rows)
	if more := len(losses) - len(rows); more > 0 {
		a.out.Printf("and %d more, which --json lists", more)
	}
}

// describeLoss says which events a run has lost, as in "4 events: no. 2, 7 to 9".
func describeLoss(loss *bundle.Loss) string {
	text := textfmt.Count(loss.Events, "event")
	if loss.Whole {
		text += ": the whole run"
	} else {
		var spans []string
		for _, span := range loss.Ordinals {
			if span.From == span.To {
				spans = append(spans, fmt.Sprint(span.From))
			} else {
				spans = append(spans, fmt.Sprintf("%d to %d", span.From, span.To))
			}
		}
		text += ": no. " + strings.Join(spans, ", ")
	}
	if loss.Filled {
		text += " (recorded again since)"
	}
	return text
}
