package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// runFlushTimeout is how long `run` waits for the log after its child has ended.
const runFlushTimeout = 3 * time.Second

func (a *app) runCommand() *cobra.Command {
	var options ingest.Options
	var check runCheck
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run an agent and record its tasks",
		Long: "Run an agent and record its tasks as they happen. Its input, output, signals and exit status pass\n" +
			"through unchanged. If the log is away, frames wait in a spool, and tasklog still ends within\n" +
			"5 seconds of the agent. With --input-format stream-json, its tasks can be stopped and moved to the\n" +
			"background. TASKLOG_DISABLE=1 runs the agent and nothing else.",
		Example: `  tasklog run -- claude -p "Release it" --output-format stream-json --verbose
  tasklog run --label pr=123 -- claude -p "Review it" --output-format stream-json --verbose > out.jsonl`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, argv []string) error { return a.run(cmd.Context(), argv, options, &check) },
	}
	cmd.Flags().SetInterspersed(false)
	addRecordFlags(cmd, &options)
	check.addFlags(cmd)
	return cmd
}

func (a *app) run(ctx context.Context, argv []string, options ingest.Options, check *runCheck) error {
	if disabled() {
		return cannotStart(shell.Replace(argv))
	}
	// The recorder passes these signals on. Once the child has ended, none may change how this process ends.
	shell.Catch(make(chan os.Signal, 1), shell.ForwardedSignals...)
	config := ingest.RunConfig{Options: options, Args: argv, Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
	if check.wanted() {
		config.Observe = check.fold.Apply
	}

	unconfigured := a.configure()
	recorder := a.liveRecorder(runFlushTimeout)
	if unconfigured != nil {
		// The agent runs all the same. This recorder has no log, and does not wait for one.
		a.warn("nothing is recorded: %v", unconfigured)
		check.unrecorded = true
		config.Observe = nil
		recorder = ingest.NewRecorder(ingest.Config{FlushTimeout: time.Nanosecond})
	}
	result, err := recorder.Run(ctx, config)
	switch {
	case errors.Is(err, ingest.ErrInvalid) && !result.Started:
		return err
	case !result.Started:
		return &exit{shell.Exit(result.Exit), err}
	case err != nil && unconfigured == nil:
		a.warn("%v", err)
	}
	return &exit{Exit: check.verdict(a, result)}
}
