package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// runFlushTimeout is how long `run` waits for the log after its agent has ended.
const runFlushTimeout = 3 * time.Second

func (a *app) runCommand() *cobra.Command {
	var options ingest.Options
	var checker runChecker
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run an agent and record its tasks",
		Long: "Run an agent and record its tasks as they happen. Its input, output, signals and exit status pass\n" +
			"through unchanged. If the log cannot be reached, frames wait in a spool on disk, and tasklog still\n" +
			"exits within 5 seconds of the agent. If the agent runs with --input-format stream-json, its tasks can\n" +
			"be stopped and moved to the background. With TASKLOG_DISABLE=1, this only runs the agent.\n\n" +
			"Any program can print open frames. If one is not valid and the program exits 0, tasklog exits 1.",
		Example: `  tasklog run -- claude -p "Release it" --output-format stream-json --verbose
  tasklog run --label pr=123 -- claude -p "Review it" --output-format stream-json --verbose > out.jsonl
  tasklog run --check -- codex exec --json "Release it"`,
		Args: needsArgument,
		RunE: func(cmd *cobra.Command, argv []string) error { return a.run(cmd.Context(), argv, options, &checker) },
	}
	cmd.Flags().SetInterspersed(false) // flags after the agent's name are the agent's own
	a.addRecordFlags(cmd, &options)
	checker.addFlags(cmd)
	return cmd
}

// run runs and records an agent, and ends as the agent did, unless a check that was asked for fails or
// open frames of a program that succeeded were refused.
// The agent runs even if the environment's settings for the log are invalid.
func (a *app) run(ctx context.Context, argv []string, options ingest.Options, checker *runChecker) error {
	if recordingDisabled() {
		return replaceProcess(argv)
	}
	// The recorder passes these signals on. Once the agent has ended, none may change how this process ends.
	discardSignals(shell.ForwardedSignals...)

	config := ingest.RunConfig{Options: options, Args: argv, Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
	var recorder *ingest.Recorder
	settingsErr := a.configure()
	if settingsErr != nil {
		a.warn("nothing is recorded: %v", settingsErr)
		checker.unrecorded = true
		// This recorder has no log, and does not wait for one.
		recorder = ingest.NewRecorder(ingest.Config{FlushTimeout: time.Nanosecond})
	} else {
		recorder = a.liveRecorder(runFlushTimeout)
		if checker.enabled() {
			config.Observe = checker.fold.Apply
		}
	}

	result, err := recorder.Run(ctx, config)
	if !result.Started {
		if errors.Is(err, ingest.ErrInvalid) {
			return err
		}
		return &exitError{status: shell.Exit(result.Exit), cause: err}
	}
	if err != nil && settingsErr == nil {
		a.warn("%v", err)
	}
	if checker.enabled() {
		return &exitError{status: a.checkRun(checker, result)}
	}
	programSucceeded := result.Exit == ingest.Exit{}
	if programSucceeded && errors.Is(err, ingest.ErrBadFrame) {
		return &exitError{status: shell.Exit{Code: exitFailure}}
	}
	return &exitError{status: shell.Exit(result.Exit)}
}
