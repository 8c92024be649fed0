package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
)

// pipeFlushTimeout is how long `ingest -` and `follow opencode` wait for a log that accepts nothing, once
// their input has ended.
const pipeFlushTimeout = 5 * time.Second

type ingestOptions struct {
	record ingest.Options
	quiet  bool
	asJSON bool
}

func (a *app) ingestCommand() *cobra.Command {
	var options ingestOptions
	cmd := &cobra.Command{
		Use:   "ingest [FILE|DIR|-]...",
		Short: "Record saved or piped output of an agent",
		Long: "Record saved or piped output of an agent, open frames, or a bundle. The content shows which.\n" +
			"A file whose name ends in .gz or .zst is decompressed.\n" +
			"Ingesting the same input again adds nothing, and a file that has grown adds only its new part.\n" +
			"The folder of Claude Code or Codex yields every past session. Sessions that are still running are left open.",
		Example: `  tasklog ingest examples/release-workflow.jsonl
  tasklog ingest --label ci=nightly logs/
  tasklog ingest ~/.claude ~/.codex
  claude -p "Release it" --output-format stream-json --verbose | tasklog ingest -`,
		RunE: func(cmd *cobra.Command, inputs []string) error {
			if len(inputs) == 0 {
				if terminal.IsTerminal(a.stdin) {
					return exitf(exitUsage, "name a file or a folder, or pipe an agent's output in")
				}
				inputs = []string{"-"}
			}
			return a.ingest(cmd.Context(), inputs, options)
		},
	}
	a.addRecordFlags(cmd, &options.record)
	cmd.Flags().BoolVar(&options.record.KeepOpen, "keep-open", false, "leave the runs open at the end of the input, because more is to come")
	cmd.Flags().BoolVarP(&options.quiet, "quiet", "q", false, "print only warnings and errors")
	addJSONFlag(cmd, &options.asJSON)
	return cmd
}

func (a *app) ingest(ctx context.Context, inputs []string, options ingestOptions) error {
	if err := a.configure(); err != nil {
		return err
	}
	result, err := a.importInputs(ctx, inputs, options)
	// If single inputs failed, the report names them and still tells what the others gave.
	failedAsAWhole := err != nil && result.Failures == nil
	if failedAsAWhole {
		return succeedIfSpooled(err)
	}
	return a.printIngest(ctx, newIngestReport(result), options)
}

// importInputs records files, folders and, for "-", standard input. Standard input may come from a running
// agent, so it needs a recorder that never makes the agent wait.
func (a *app) importInputs(ctx context.Context, inputs []string, options ingestOptions) (ingest.Report, error) {
	config := ingest.ImportConfig{Options: options.record}
	for _, input := range inputs {
		if input == "-" {
			config.Stdin = a.stdin
		} else {
			config.Paths = append(config.Paths, input)
		}
	}
	if config.Stdin != nil {
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		return a.liveRecorder(pipeFlushTimeout).Import(ctx, config)
	}
	if !options.quiet {
		bar := a.messages.ShowProgress("Recording", terminal.Bytes)
		defer bar.Close()
		config.Progress = func(done, total int64) { bar.Set(uint64(done), uint64(total)) }
	}
	return a.fileRecorder().Import(ctx, config)
}
