package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/textfmt"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// maxShownForConfirmation is how many runs are listed above the question. A dry run lists them all.
const maxShownForConfirmation = 20

type pruneOptions struct {
	filter                                       tasklog.RunFilter
	includeOpen, wipe, dryRun, yes, list, asJSON bool
}

// pruneReport is what `prune --json` prints.
type pruneReport struct {
	DryRun bool `json:"dry_run"`
	// Runs lists the ids of the runs that were erased, or would be.
	Runs   []string `json:"runs"`
	Events uint64   `json:"events"`
	// Finished counts the runs that an interrupted prune had left.
	Finished int `json:"finished,omitzero"`
	// Wiped is true if the bytes of every pruned run were removed from the daemon's files.
	Wiped bool `json:"wiped,omitzero"`
}

func newPruneReport(runs []tasklog.Run) *pruneReport {
	report := &pruneReport{Runs: []string{}}
	for i := range runs {
		report.Runs = append(report.Runs, runs[i].ID)
		report.Events += runs[i].Events
	}
	return report
}

func (r *pruneReport) String() string {
	return textfmt.Count(len(r.Runs), "run") + " with " + textfmt.Count(r.Events, "event")
}

func (a *app) pruneCommand() *cobra.Command {
	var o pruneOptions
	cmd := &cobra.Command{
		Use:   "prune [RUN]...",
		Short: "Erase whole runs from the log and its views",
		Long: "Erase whole runs that have ended from the log and its views, for good. Nothing expires otherwise.\n" +
			"A record of each erasure stays, and keeps the run from being recorded again.\n" +
			"Every prune, even of no runs, first finishes one that was interrupted.\n" +
			"Erased text stays in the server's files for a while, unless --wipe removes it from the private daemon's.",
		Example: `  tasklog prune --older-than 90d --dry-run
  tasklog prune --older-than 7d --label ci=nightly --yes
  tasklog prune 3f9a1c2e --wipe
  tasklog prune --list`,
		ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, names []string) error {
			if err := a.configure(); err != nil {
				return err
			}
			switch chosen := len(names) > 0 || filtersRuns(o.filter); {
			case len(names) > 0 && filtersRuns(o.filter):
				return exitf(exitUsage, "either name runs, or choose them with --older-than, --session or --label")
			case o.list && chosen:
				return exitf(exitUsage, "--list shows every erasure, and takes no choice of runs")
			case o.wipe && !a.link.Private():
				return exitf(exitUsage, "--wipe needs the files of the private daemon; docs/audit.md says what can be done on a shared server")
			case o.list:
				return a.listPruned(cmd.Context(), o.asJSON)
			case !chosen:
				return a.finishPrune(cmd.Context(), o)
			}
			return a.prune(cmd.Context(), names, o)
		},
	}
	flags := cmd.Flags()
	flags.Var(timeFlag{&o.filter.Until}, "older-than", "choose runs that ended before a duration ago such as 90d, a date or a time")
	addRunChoiceFlags(cmd, &o.filter)
	flags.BoolVar(&o.includeOpen, "include-open", false, "erase open runs too; no more of them is recorded")
	flags.BoolVar(&o.wipe, "wipe", false, "also remove the bytes of all pruned runs from TASKLOG_HOME; the views are then rebuilt")
	flags.BoolVarP(&o.dryRun, "dry-run", "n", false, "only list the runs that would be erased")
	flags.BoolVarP(&o.yes, "yes", "y", false, "erase without asking")
	flags.BoolVar(&o.list, "list", false, "list what was erased, and when")
	addJSONFlag(cmd, &o.asJSON)
	cmd.MarkFlagsMutuallyExclusive("list", "wipe")
	return cmd
}

func (a *app) prune(ctx context.Context, names []string, o pruneOptions) error {
	runs, err := a.chooseRuns(ctx, names, o.filter)
	if behind, ok := errors.AsType[*viewsBehindError](err); ok && a.isFull(ctx) {
		// The views cannot catch up until this prune has made room.
		a.warn("the store is full and %v; runs that they lack are left for a later prune", behind)
		runs, err = behind.runs, nil
	}
	if err != nil {
		return err
	}
	policy := prune.Policy{EndedBefore: o.filter.Until, IncludeOpen: o.includeOpen, Named: len(names) > 0}
	runs, open, err := policy.Choose(runs)
	if err != nil {
		return err
	}
	if open > 0 {
		a.warn("sparing %s; --include-open erases those too", textfmt.Count(open, "open run"))
	}

	plan := newPruneReport(runs)
	plan.DryRun = true
	switch {
	case o.dryRun && o.asJSON:
		return terminal.JSON(a.out, plan)
	case o.dryRun:
		if len(runs) > 0 {
			a.out.Runs(runs)
		}
		a.messages.Printf("Would erase %s.", plan)
		return nil
	case !o.yes && len(runs) > 0:
		if err := a.confirmPrune(runs, plan); err != nil {
			return err
		}
	}
	report, err := a.erase(ctx, runs, o.wipe)
	if o.asJSON {
		return cmp.Or(err, terminal.JSON(a.out, report))
	}
	if err == nil || len(report.Runs) > 0 {
		a.messages.Printf("Erased %s.", report)
	}
	a.noteWiped(report)
	return err
}

func (a *app) confirmPrune(runs []tasklog.Run, plan *pruneReport) error {
	if file, ok := a.stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return exitf(exitUsage, "this would erase %s, and there is no terminal to ask on; add --dry-run to list them, or --yes", plan)
	}
	a.messages.Runs(runs[:min(len(runs), maxShownForConfirmation)])
	if more := len(runs) - maxShownForConfirmation; more > 0 {
		a.messages.Printf("and %d more, which --dry-run lists", more)
	}
	fmt.Fprintf(a.stderr, "Erase %s for good? [y/N] ", plan)
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is no
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was erased")
	}
	return nil
}

// finishPrune is a prune for which no runs were chosen. That is a mistake unless there is work left.
func (a *app) finishPrune(ctx context.Context, o pruneOptions) error {
	noChoice := exitf(exitUsage, "name runs, or choose them with --older-than, --session or --label")
	if o.dryRun {
		return noChoice
	}
	if _, err := a.connectToLog(ctx); err != nil {
		return err
	}
	report, err := a.erase(ctx, nil, o.wipe)
	switch {
	case err != nil:
		return err
	case report.Finished == 0 && !o.wipe:
		return noChoice
	case o.asJSON:
		return terminal.JSON(a.out, report)
	}
	a.noteWiped(report)
	return nil
}

func (a *app) isFull(ctx context.Context) bool {
	health, err := protocol.Status.CallRetrying(ctx, a.link.JS.Conn(), protocol.StatusRequest{}) // the views have been waited for already
	return err == nil && prune.MayUseStaleViews(&health)
}

func (a *app) noteWiped(report *pruneReport) {
	if report.Wiped {
		a.messages.Printf("No byte of a pruned run is left in %s, but for the records that `tasklog prune --list` shows.", a.link.Home)
	}
}

// erase prunes runs, and then wipes the daemon's files if asked to.
func (a *app) erase(ctx context.Context, runs []tasklog.Run, wipe bool) (*pruneReport, error) {
	if a.link.Private() {
		a.link.Home.UseReserve()
	}
	if !wipe {
		return a.eraseFromLog(ctx, runs)
	}
	report := newPruneReport(nil)
	err := a.link.Home.Wipe(ctx, a.link.JS.Conn(), func() (err error) {
		report, err = a.eraseFromLog(ctx, runs)
		return err
	})
	if err != nil {
		return report, err
	}
	report.Wiped = true
	// The wipe has deleted the views, and the next command should find them.
	if err := protocol.AwaitViews(ctx, a.link.JS.Conn()); err != nil {
		a.warn("the views are not back yet: %v", err)
	}
	return report, nil
}

func (a *app) eraseFromLog(ctx context.Context, runs []tasklog.Run) (*pruneReport, error) {
	bar := a.messages.ShowProgress("Erasing", terminal.Items)
	result, err := prune.Prune(ctx, eventlog.Open(a.link.JS), runs, func(done int) { bar.Set(uint64(done), uint64(len(runs))) })
	bar.Close()
	if result.Finished > 0 {
		a.messages.Printf("Finished erasing %s of an interrupted prune.", textfmt.Count(result.Finished, "run"))
	}
	for _, run := range result.Changed {
		a.warn("run %s has gone on since it was chosen, and was spared", run.ID)
	}
	if err != nil {
		err = fmt.Errorf("%w; the next `tasklog prune` finishes what this one began", err)
	}
	report := newPruneReport(result.Erased)
	report.Finished = result.Finished
	return report, err
}

func (a *app) listPruned(ctx context.Context, asJSON bool) error {
	log, err := a.connectToLog(ctx)
	if err != nil {
		return err
	}
	records, err := prune.Records(ctx, log)
	switch {
	case err != nil:
		return err
	case asJSON:
		return terminal.JSON(a.out, records)
	case len(records) == 0:
		a.messages.Printf("No run has been pruned.")
		return nil
	}
	rows := make([][]string, len(records))
	for i, r := range records {
		rows[i] = []string{r.ID, textfmt.Short(r.Session), textfmt.Timestamp(r.ErasedAt), strconv.FormatUint(r.Events, 10), textfmt.Clean(r.Chain)}
	}
	a.out.Table([]terminal.Column{{Title: "RUN"}, {Title: "SESSION"}, {Title: "ERASED"}, {Title: "EVENTS"}, {Title: "CHAIN"}}, rows)
	return nil
}
