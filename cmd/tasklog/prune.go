package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// maxShownForConfirmation is how many runs are listed above the question. A dry run lists them all.
const maxShownForConfirmation = 20

type pruneOptions struct {
	// filter chooses the runs. Its Until holds --older-than.
	filter      tasklog.RunFilter
	includeOpen bool
	wipe        bool
	dryRun      bool
	yes         bool
	list        bool
	asJSON      bool
}

// pruneReport is what `prune --json` prints.
type pruneReport struct {
	DryRun bool `json:"dry_run"`
	// Runs lists the ids of the runs that were erased, or would be.
	Runs   []string `json:"runs"`
	Events uint64   `json:"events"`
	// Finished counts the runs that an interrupted prune had left, and that this one finished erasing.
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

// String returns a phrase such as "2 runs with 31 events".
func (r *pruneReport) String() string {
	return textfmt.Count(len(r.Runs), "run") + " with " + textfmt.Count(r.Events, "event")
}

func (a *app) pruneCommand() *cobra.Command {
	var options pruneOptions
	cmd := &cobra.Command{
		Use:   "prune [RUN]...",
		Short: "Erase whole runs from the log and its views",
		Long: "Permanently erase runs that have ended from the log and its views.\n" +
			"Nothing expires by itself, unless the settings have a retention.\n" +
			"A record of each erasure stays, and keeps the run from being recorded again.\n" +
			"If an earlier prune was interrupted, this one finishes it first, even if no runs are chosen.\n" +
			"Erased text stays in the server's files for a while. With the private daemon, --wipe removes it at once.",
		Example: `  tasklog prune --older-than 90d --dry-run
  tasklog prune --older-than 7d --label ci=nightly --yes
  tasklog prune 3f9a1c2e --wipe
  tasklog prune --list`,
		ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, names []string) error {
			if err := a.configure(); err != nil {
				return err
			}
			byName := len(names) > 0
			byFlags := hasRunFilter(options.filter)
			choosesRuns := byName || byFlags
			switch {
			case byName && byFlags:
				return exitf(exitUsage, "either name runs, or choose them with --older-than, --session or --label")
			case options.list && choosesRuns:
				return exitf(exitUsage, "--list shows every erasure, so runs cannot be named or chosen with it")
			case options.wipe && !a.conn.Private():
				return exitf(exitUsage, "--wipe needs the files of the private daemon; docs/audit.md says what can be done on a shared server")
			case options.list:
				return a.listPruned(cmd.Context(), options)
			case !choosesRuns:
				return a.finishPrune(cmd.Context(), options)
			}
			return a.prune(cmd.Context(), names, options)
		},
	}
	flags := cmd.Flags()
	flags.Var(timeFlag{&options.filter.Until}, "older-than", "choose runs that ended before a time, a date, or a duration ago such as 90d")
	addRunChoiceFlags(cmd, &options.filter)
	flags.BoolVar(&options.includeOpen, "include-open", false, "erase open runs too; their later frames are not recorded")
	flags.BoolVar(&options.wipe, "wipe", false, "also remove the bytes of all pruned runs from TASKLOG_HOME; the views are then rebuilt")
	flags.BoolVarP(&options.dryRun, "dry-run", "n", false, "only list the runs that would be erased")
	flags.BoolVarP(&options.yes, "yes", "y", false, "erase without asking")
	flags.BoolVar(&options.list, "list", false, "list what was erased, and when")
	addJSONFlag(cmd, &options.asJSON)
	cmd.MarkFlagsMutuallyExclusive("list", "wipe")
	return cmd
}

// prune erases the chosen runs, once the user has agreed.
func (a *app) prune(ctx context.Context, names []string, options pruneOptions) error {
	runs, err := a.runsToPrune(ctx, names, options)
	if err != nil {
		return err
	}
	if options.dryRun {
		return a.printDryRun(runs, options)
	}
	if !options.yes && len(runs) > 0 {
		if err := a.confirmPrune(runs); err != nil {
			return err
		}
	}
	// Even after an error, the report says which runs are gone.
	report, err := a.erase(ctx, runs, options)
	if options.asJSON {
		printErr := terminal.JSON(a.out, report)
		return cmp.Or(err, printErr)
	}
	if err == nil || len(report.Runs) > 0 {
		a.messages.Printf("Erased %s.", report)
	}
	a.noteWiped(report)
	return err
}

// runsToPrune connects, and returns those of the chosen runs that may be erased.
func (a *app) runsToPrune(ctx context.Context, names []string, options pruneOptions) ([]tasklog.Run, error) {
	chosen, err := a.chooseRuns(ctx, names, options.filter)
	behind, isBehind := errors.AsType[*viewsBehindError](err)
	if isBehind && a.storeIsFull(ctx) {
		// The views cannot catch up until this prune has made room.
		a.warn("the store is full and %v; runs that they lack are left for a later prune", behind)
		chosen = behind.staleRuns
	} else if err != nil {
		return nil, err
	}
	policy := prune.Policy{EndedBefore: options.filter.Until, IncludeOpen: options.includeOpen, Named: len(names) > 0}
	runs, openRuns, err := policy.Choose(chosen)
	if err != nil {
		return nil, err
	}
	if openRuns > 0 {
		a.warn("sparing %s; --include-open erases those too", textfmt.Count(openRuns, "open run"))
	}
	return runs, nil
}

// storeIsFull does not wait for the views to catch up, because its caller has already done so in vain.
func (a *app) storeIsFull(ctx context.Context) bool {
	health, err := a.conn.Health(ctx)
	return err == nil && prune.MayUseStaleViews(&health)
}

func (a *app) printDryRun(runs []tasklog.Run, options pruneOptions) error {
	plan := newPruneReport(runs)
	plan.DryRun = true
	if options.asJSON {
		return terminal.JSON(a.out, plan)
	}
	if len(runs) > 0 {
		a.out.Runs(runs)
	}
	a.messages.Printf("Would erase %s.", plan)
	return nil
}

// confirmPrune lists the runs and asks on the terminal. It returns an error unless the user agrees.
func (a *app) confirmPrune(runs []tasklog.Run) error {
	plan := newPruneReport(runs)
	if !terminal.IsTerminal(a.stdin) {
		return exitf(exitUsage, "this would erase %s, and there is no terminal to ask on; add --dry-run to list them, or --yes", plan)
	}
	a.messages.Runs(runs[:min(len(runs), maxShownForConfirmation)])
	if more := len(runs) - maxShownForConfirmation; more > 0 {
		a.messages.Printf("and %d more, which --dry-run lists", more)
	}
	fmt.Fprintf(a.stderr, "Erase %s for good? [y/N] ", plan)
	line, _ := bufio.NewReader(a.stdin).ReadString('\n') // an input that ends without an answer means no
	answer := strings.ToLower(strings.TrimSpace(line))
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was erased")
	}
	return nil
}

// finishPrune implements `prune` with no runs chosen. That finishes an interrupted prune, and wipes if asked
// to. With neither to do, it is a usage error.
func (a *app) finishPrune(ctx context.Context, options pruneOptions) error {
	errNoRuns := exitf(exitUsage, "name runs, or choose them with --older-than, --session or --label")
	if options.dryRun {
		return errNoRuns
	}
	if _, err := a.connectToLog(ctx); err != nil {
		return err
	}
	report, err := a.erase(ctx, nil, options)
	switch {
	case err != nil:
		return err
	case report.Finished == 0 && !options.wipe:
		return errNoRuns
	case options.asJSON:
		return terminal.JSON(a.out, report)
	}
	a.noteWiped(report)
	return nil
}

func (a *app) noteWiped(report *pruneReport) {
	if report.Wiped {
		a.messages.Printf("No byte of a pruned run is left in %s, except for the records that `tasklog prune --list` shows.", a.conn.Home)
	}
}

// erase prunes runs and, with --wipe, then wipes the daemon's files. It returns a report even with an error.
func (a *app) erase(ctx context.Context, runs []tasklog.Run, options pruneOptions) (*pruneReport, error) {
	if a.conn.Private() {
		a.conn.Home.ReleaseReserveIfFull() // a prune has to write before it frees anything
	}
	if !options.wipe {
		return a.eraseFromLog(ctx, runs)
	}
	report := newPruneReport(nil)
	err := a.conn.Home.Wipe(ctx, a.conn.JS.Conn(), func() (err error) {
		report, err = a.eraseFromLog(ctx, runs)
		return err
	})
	if err != nil {
		return report, err
	}
	report.Wiped = true
	// The wipe has deleted the views. Waiting for their rebuild lets the next command find them.
	if err := a.conn.AwaitViews(ctx); err != nil {
		a.warn("the views are not back yet: %v", err)
	}
	return report, nil
}

// eraseFromLog prunes runs, and shows a progress bar meanwhile. It returns a report even with an error.
func (a *app) eraseFromLog(ctx context.Context, runs []tasklog.Run) (*pruneReport, error) {
	bar := a.messages.ShowProgress("Erasing", terminal.Items)
	progress := func(done int) { bar.Set(uint64(done), uint64(len(runs))) }
	result, err := prune.Prune(ctx, eventlog.Open(a.conn.JS), runs, progress)
	bar.Close()

	if result.Finished > 0 {
		a.messages.Printf("Finished erasing %s of an interrupted prune.", textfmt.Count(result.Finished, "run"))
	}
	for _, run := range result.Changed {
		a.warn("run %s has changed since it was chosen, so it was not erased", run.ID)
	}
	report := newPruneReport(result.Erased)
	report.Finished = result.Finished
	if err != nil {
		return report, fmt.Errorf("%w; the next `tasklog prune` finishes what this one began", err)
	}
	return report, nil
}

// listPruned implements `prune --list`.
func (a *app) listPruned(ctx context.Context, options pruneOptions) error {
	log, err := a.connectToLog(ctx)
	if err != nil {
		return err
	}
	records, err := prune.Records(ctx, log)
	switch {
	case err != nil:
		return err
	case options.asJSON:
		return terminal.JSON(a.out, records)
	case len(records) == 0:
		a.messages.Printf("No run has been pruned.")
		return nil
	}
	columns := []terminal.Column{{Title: "RUN"}, {Title: "SESSION"}, {Title: "ERASED"}, {Title: "EVENTS"}, {Title: "CHAIN"}}
	rows := make([][]string, len(records))
	for i, record := range records {
		rows[i] = []string{
			record.ID,
			textfmt.Short(record.Session),
			textfmt.Timestamp(record.ErasedAt),
			strconv.FormatUint(record.Events, 10),
			textfmt.Clean(record.Chain),
		}
	}
	a.out.Table(columns, rows)
	return nil
}
