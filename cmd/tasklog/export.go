package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

type exportOptions struct {
	filter tasklog.RunFilter
	all    bool
	// output is a path, or "-" for standard output.
	output       string
	manifestOnly bool
	asJSON       bool
}

// exportReport is what `export --json` prints.
type exportReport struct {
	File   string `json:"file"`
	Digest string `json:"digest"`
	Runs   int    `json:"runs"`
	Events uint64 `json:"events"`
}

func (a *app) exportCommand() *cobra.Command {
	var options exportOptions
	cmd := &cobra.Command{
		Use:   "export [RUN]... -o FILE",
		Short: "Write runs to a bundle that can be verified without a server",
		Long: "Write runs to a bundle, which holds their events as stored and a manifest with the last hash of each run.\n" +
			"The command prints the bundle's digest. Keep that somewhere else, for `tasklog verify --digest`.",
		Example: `  tasklog export 3f9a1c2e -o release.tasklog
  tasklog export --since 2026-03-01 --until 2026-04-01 -o march.tasklog
  tasklog export --session 87197eda -o - | ssh archive tasklog ingest -
  tasklog export --all --manifest -o heads.tasklog`,
		ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, names []string) error {
			byName := len(names) > 0
			byFlags := options.all || hasRunFilter(options.filter)
			switch {
			case byName && byFlags, !byName && !byFlags:
				return exitf(exitUsage, "either name runs, or choose them with --session, --label, --folder, --commit, --branch, --user, --since, --until or --all")
			case options.output == "-" && options.asJSON:
				return exitf(exitUsage, "--json needs standard output, so -o must name a file")
			}
			return a.export(cmd.Context(), names, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.output, "output", "o", "", "write to this `file`, or to standard output if it is -")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	addRunChoiceFlags(cmd, &options.filter)
	a.addOriginFlags(cmd, originOfRuns(&options.filter), "choose runs")
	flags.Var(timeFlag{&options.filter.Since}, "since", "choose runs started since a time, a date, or a duration ago such as 2h or 7d")
	flags.Var(timeFlag{&options.filter.Until}, "until", "choose runs started before a time, a date, or a duration ago")
	flags.BoolVar(&options.all, "all", false, "choose every run")
	flags.BoolVar(&options.manifestOnly, "manifest", false, "write only the manifest, which 'tasklog verify --manifest' can later compare with the log")
	addJSONFlag(cmd, &options.asJSON)
	return cmd
}

func (a *app) export(ctx context.Context, names []string, options exportOptions) error {
	runs, err := a.findRuns(ctx, names, options.filter)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		return errors.New("no runs match, so nothing was written")
	}
	// An interrupt must let writeOutput remove its temporary file.
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	var summary *bundle.Summary
	err = a.writeOutput(options.output, func(file io.Writer) (err error) {
		summary, err = bundle.Export(ctx, eventlog.Open(a.conn.JS), runs, options.manifestOnly, file)
		return err
	})
	if flaw, ok := errors.AsType[*bundle.Flaw](err); ok {
		return exitf(exitCheckFailed, "the log is damaged, so no bundle was made: %w; see `tasklog verify`", flaw)
	}
	if err != nil {
		return err
	}

	openRuns := slices.DeleteFunc(runs, func(run tasklog.Run) bool { return run.Status != tasklog.RunOpen })
	if len(openRuns) > 0 && !options.manifestOnly {
		a.warn("the bundle has only the start of %s, such as %s", textfmt.Count(len(openRuns), "open run"), openRuns[0].ID)
	}
	return a.printExport(summary, options)
}

// printExport says what was written. The digest goes to standard output, unless the bundle went there.
func (a *app) printExport(summary *bundle.Summary, options exportOptions) error {
	switch {
	case options.asJSON:
		return terminal.JSON(a.out, exportReport{
			File:   options.output,
			Digest: summary.Digest,
			Runs:   len(summary.Heads),
			Events: summary.Events,
		})
	case options.output == "-":
		a.messages.Printf("Wrote %s.\n%s", describeBundle(summary), summary.Digest)
	default:
		a.messages.Printf("Wrote %s to %s.", describeBundle(summary), options.output)
		a.out.Printf("%s", summary.Digest)
	}
	return nil
}

func describeBundle(summary *bundle.Summary) string {
	runs := textfmt.Count(len(summary.Heads), "run")
	if summary.ManifestOnly {
		return "a manifest of " + runs
	}
	return textfmt.Count(summary.Events, "event") + " of " + runs
}

// writeOutput calls write with the destination that -o names. A regular file is replaced atomically, once
// all of it is on disk. A file that it creates is readable only by its owner.
func (a *app) writeOutput(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(a.stdout)
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		// A pipe, a device or a symbolic link is written through, and not replaced.
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		writeErr := write(file)
		return cmp.Or(writeErr, file.Close())
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err)) // err itself names the temporary file
	}
	defer file.Cleanup() //nolint:errcheck // it has nothing to do if all went well
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
