package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
)

// pipeFlushTimeout is how long `ingest -` waits, after its input has ended, for a log that takes nothing.
const pipeFlushTimeout = 5 * time.Second

type ingestOptions struct {
	record ingest.Options
	quiet  bool
	asJSON bool
}

func (a *app) ingestCommand() *cobra.Command {
	var o ingestOptions
	cmd := &cobra.Command{
		Use:   "ingest [FILE|DIR|-]...",
		Short: "Record saved or piped output of an agent",
		Long: "Record saved or piped output of an agent, or a bundle. The format is known by its content.\n" +
			"The same input twice adds nothing, and a file that has grown adds only its tail.\n" +
			"Claude Code's config folder gives every past session, and those still running are left open.",
		Example: `  tasklog ingest examples/release-workflow.jsonl
  tasklog ingest --label ci=nightly logs/
  tasklog ingest ~/.claude
  claude -p "Release it" --output-format stream-json --verbose | tasklog ingest -`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if file, ok := a.stdin.(*os.File); len(paths) == 0 && ok && term.IsTerminal(int(file.Fd())) {
				return exitf(exitUsage, "name a file or a folder, or pipe an agent's output in")
			}
			if len(paths) == 0 {
				paths = []string{"-"}
			}
			return a.ingest(cmd.Context(), paths, o)
		},
	}
	addRecordFlags(cmd, &o.record)
	cmd.Flags().BoolVar(&o.record.KeepOpen, "keep-open", false, "leave the runs open at the end of the input, because more is to come")
	cmd.Flags().BoolVarP(&o.quiet, "quiet", "q", false, "print only warnings and errors")
	addJSONFlag(cmd, &o.asJSON)
	return cmd
}

func (a *app) ingest(ctx context.Context, args []string, o ingestOptions) error {
	if err := a.configure(); err != nil {
		return err
	}
	report, err := a.importInputs(ctx, args, o)
	if err != nil && report.Failures == nil {
		return unlessSpooled(err)
	}
	return a.reportIngest(ctx, newIngestReport(report), o)
}

func (a *app) importInputs(ctx context.Context, args []string, o ingestOptions) (ingest.Report, error) {
	config := ingest.ImportConfig{Options: o.record}
	for _, arg := range args {
		if arg == "-" {
			config.Stdin = a.stdin
		} else {
			config.Paths = append(config.Paths, arg)
		}
	}
	if len(config.Paths) > 0 {
		importerHeadroom.pace()
	}
	if config.Stdin != nil {
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		return a.liveRecorder(pipeFlushTimeout).Import(ctx, config)
	}
	if !o.quiet {
		bar := a.messages.ShowProgress("Recording", terminal.Bytes)
		defer bar.Close()
		config.Progress = func(done, total int64) { bar.Set(uint64(done), uint64(total)) }
	}
	return a.fileRecorder().Import(ctx, config)
}
