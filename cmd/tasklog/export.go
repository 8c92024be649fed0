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
	filter                tasklog.RunFilter
	output                string
	all, manifest, asJSON bool
}

// exportReport is what `export --json` prints.
type exportReport struct {
	File   string `json:"file"`
	Digest string `json:"digest"`
	Runs   int    `json:"runs"`
	Events uint64 `json:"events"`
}

func (a *app) exportCommand() *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export [RUN]... -o FILE",
		Short: "Write runs to a bundle that verifies with no server",
		Long: "Write runs to a bundle: their events as stored, and a manifest of their chains' heads.\n" +
			"It prints the bundle's digest. Keep that somewhere else, for `tasklog verify --digest`.",
		Example: `  tasklog export 3f9a1c2e -o release.tasklog
  tasklog export --since 2026-03-01 --until 2026-04-01 -o march.tasklog
  tasklog export --session 87197eda -o - | ssh archive tasklog ingest -
  tasklog export --all --manifest -o heads.tasklog`,
		ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, names []string) error {
			named, chosen := len(names) > 0, o.all || filtersRuns(o.filter)
			switch {
			case named && chosen, !named && !chosen:
				return exitf(exitUsage, "either name runs, or choose them with --session, --label, --since, --until or --all")
			case o.output == "-" && o.asJSON:
				return exitf(exitUsage, "--json needs standard output, so -o must name a file")
			}
			return a.export(cmd.Context(), names, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "write to this `file`, or to standard output if it is -")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	addRunChoiceFlags(cmd, &o.filter)
	flags.Var(timeFlag{&o.filter.Since}, "since", "choose runs started since a time, a date, or a duration ago such as 2h or 7d")
	flags.Var(timeFlag{&o.filter.Until}, "until", "choose runs started before a time, a date, or a duration ago")
	flags.BoolVar(&o.all, "all", false, "choose every run")
	flags.BoolVar(&o.manifest, "manifest", false, "write only the manifest, to hold the log against later")
	addJSONFlag(cmd, &o.asJSON)
	return cmd
}

func (a *app) export(ctx context.Context, names []string, o exportOptions) error {
	runs, err := a.chooseRuns(ctx, names, o.filter)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		return errors.New("no runs match, so nothing was written")
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	var summary *bundle.Summary
	err = a.writeWhole(o.output, func(file io.Writer) (err error) {
		summary, err = bundle.Export(ctx, eventlog.Open(a.link.JS), runs, o.manifest, file)
		return err
	})
	if flaw, ok := errors.AsType[*bundle.Flaw](err); ok {
		return exitf(exitCheck, "the log is damaged, so no bundle was made: %w; see `tasklog verify`", flaw)
	} else if err != nil {
		return err
	}

	open := slices.DeleteFunc(runs, func(r tasklog.Run) bool { return r.Status != tasklog.RunOpen })
	if len(open) > 0 && !o.manifest {
		a.warn("the bundle has only the start of %s, such as %s", textfmt.Count(len(open), "open run"), open[0].ID)
	}
	switch {
	case o.asJSON:
		return terminal.JSON(a.out, exportReport{o.output, summary.Digest, len(summary.Heads), summary.Events})
	case o.output == "-":
		a.messages.Printf("Wrote %s.\n%s", describeBundle(summary), summary.Digest)
	default:
		a.messages.Printf("Wrote %s to %s.", describeBundle(summary), o.output)
		a.out.Printf("%s", summary.Digest)
	}
	return nil
}

func describeBundle(s *bundle.Summary) string {
	if s.ManifestOnly {
		return "a manifest of " + textfmt.Count(len(s.Heads), "run")
	}
	return textfmt.Count(s.Events, "event") + " of " + textfmt.Count(len(s.Heads), "run")
}

// writeWhole replaces a file only once all of it is on disk. Only its owner can read it.
func (a *app) writeWhole(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(a.stdout)
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		// A pipe, a device or a link is written through, and not replaced.
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer file.Cleanup() //nolint:errcheck // it has nothing to do if all went well
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
