package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/relay"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/steer"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/wrap"
)

// runPatience is how long `run` waits for the log after its child has ended.
const runPatience = 3 * time.Second

func (a *app) runCommand() *cobra.Command {
	var options record.Options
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
	a.addRecordFlags(cmd, &options)
	check.addFlags(cmd)
	return cmd
}

func (a *app) run(ctx context.Context, argv []string, options record.Options, check *runCheck) error {
	if disabled() {
		return cannotStart(wrap.Replace(argv))
	}
	child, requests, err := a.startAgent(argv)
	if err != nil {
		return cannotStart(err)
	}
	// From here on, nothing that goes wrong may change how the command ends.
	if err := a.record(ctx, child, requests, argv, options, check); err != nil {
		a.warn("%v", err)
	}
	_, _ = io.Copy(io.Discard, child) // in case the recording gave up early
	return &exit{Exit: check.verdict(a, child.Wait())}
}

// startAgent starts the child. If it takes control requests, it is put behind a relay.
func (a *app) startAgent(argv []string) (child *wrap.Child, requests *relay.Relay, err error) {
	if !claude.TakesRequests(argv) {
		child, err = wrap.Start(argv, a.stdin, a.stdout, a.stderr)
		return child, nil, err
	}
	if requests, err = relay.New(a.stdout); err != nil {
		return nil, nil, err
	}
	if child, err = wrap.Start(argv, requests.Stdin, requests.Stdout, a.stderr); err == nil {
		go requests.Feed(a.stdin)
	}
	return child, requests, err
}

func (a *app) record(ctx context.Context, child *wrap.Child, requests *relay.Relay, argv []string, options record.Options, check *runCheck) error {
	if err := a.configure(); err != nil {
		return fmt.Errorf("nothing is recorded: %w", err)
	}
	// Without a relay the desk is given no run, so it takes no orders.
	desk := steer.NewControlListener(ctx, requests.Obey)
	defer desk.Close()
	outbox := a.outbox(ctx, record.OutboxConfig{}, desk.Connect)
	describeProcess(ctx, &options, argv)
	closed := func() *stored.Closed {
		end := child.Wait()
		return &stored.Closed{ExitCode: &end.Code, Signal: end.SignalName()}
	}
	silent := record.NewEmptyRun(options)

	sink := check.observe(outbox)
	steered := sink
	if requests != nil {
		options.Opened.CanStop = true
		steered = requests.Sink(desk.Sink(sink))
	}
	tally, err := record.Input(steered, child, options, closed)
	if noFrames := tally.NoFrames(); noFrames != nil {
		// That the process ran and said nothing is worth knowing too.
		err = errors.Join(err, noFrames, silent.Close(sink, *closed()))
	}
	for _, note := range tally.Notes {
		a.warn("%s", note)
	}
	a.link.EnableRestart()
	if undelivered := outbox.Close(runPatience); undelivered != nil {
		return errors.Join(err, undelivered)
	}
	for _, recording := range tally.Recordings {
		err = errors.Join(err, recording.Result.Err)
	}
	return err
}
