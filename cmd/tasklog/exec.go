package main

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/outfile"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

func (a *app) execCommand() *cobra.Command {
	config := ingest.ExecConfig{MaxOutput: 64 << 20, SupervisorArgs: []string{superviseName}}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND...",
		Short: "Run a command as a task, in the background if it is slow",
		Long: "Run a command as a task. If it ends within --yield-after, its output and exit status are as if it\n" +
			"had been run directly. If not, exec prints the task's id and exits 0, and the command goes on.\n" +
			"Collect the result with `tasklog wait` or `tasklog notices`. TASKLOG_DISABLE=1 runs the command\n" +
			"and nothing else.",
		Example: `  tasklog exec -- make test
  tasklog exec --yield-after 0s --timeout 1h --json -- ./soak.sh
  tasklog exec --title Review -- claude -p "Review it" --output-format stream-json --verbose`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, argv []string) error {
			switch {
			case min(config.YieldAfter, config.Timeout, config.KillAfter) < 0:
				return exitf(exitUsage, "--yield-after, --timeout and --kill-after cannot be negative")
			case disabled():
				return cannotStart(shell.Replace(argv))
			}
			config.Args = argv
			return a.exec(cmd.Context(), config, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.DurationVar(&config.YieldAfter, "yield-after", 10*time.Second, "move the command to the background after this long")
	flags.DurationVar(&config.Timeout, "timeout", 0, "stop the command after this long, in the background too; by default, never")
	flags.DurationVar(&config.KillAfter, "kill-after", 5*time.Second, "when it is stopped, send KILL this long after TERM")
	flags.Var(outputLimitFlag{&config.MaxOutput}, "max-output", "keep the output file within this size")
	flags.StringVar(&config.Title, "title", "", "what to call the task; by default, the command")
	flags.BoolVar(&asJSON, "json", false, "if the command moves to the background, print one JSON object that holds the output so far")
	addRecordFlags(cmd, &config.Options)
	return cmd
}

type outputLimitFlag struct{ bytes *int64 }

func (f outputLimitFlag) Type() string   { return "size" }
func (f outputLimitFlag) String() string { return humanize.IBytes(uint64(*f.bytes)) }

func (f outputLimitFlag) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < outfile.MinLimit || size > 1<<50 {
		return errors.New("it must be a size like 10MiB, and at least 1KiB")
	}
	*f.bytes = int64(size)
	return nil
}

// execReceipt is what `exec --json` prints at a hand-over.
type execReceipt struct {
	*ingest.BackgroundTask
	Background bool   `json:"background"`
	Collect    string `json:"collect"`
	// Output is absent if there was too much to hold, and it has come before this line instead.
	Output *string `json:"output,omitzero"`
}

func (a *app) exec(ctx context.Context, config ingest.ExecConfig, asJSON bool) error {
	if err := a.configure(); err != nil {
		return a.execDirectly(config.Args, err)
	}
	if a.link.Home == "" {
		return a.execDirectly(config.Args, errors.New("set TASKLOG_HOME, which holds the output files"))
	}
	config.Stdin = os.Stdin
	config.Stdout = a.stdout
	config.Stderr = a.stderr
	held := &heldOutput{to: a.stdout}
	if asJSON {
		config.Stdout = held
	}
	// A closed output must not change how this process ends, also after the command has.
	shell.Catch(make(chan os.Signal, 1), syscall.SIGPIPE)

	result, err := a.recorder(ingest.Config{}).Exec(ctx, config)
	if result.Background != nil {
		return a.printReceipt(result, held, asJSON)
	}
	_ = held.release() // as for the command, a closed output does not change the exit status
	switch {
	case errors.Is(err, ingest.ErrNoOutputDir):
		return a.execDirectly(config.Args, err)
	case err != nil:
		return err
	}
	return &exit{Exit: shell.Exit(result.Exit)}
}

// execDirectly replaces this process with a command that cannot be recorded.
func (a *app) execDirectly(argv []string, why error) error {
	a.warn("the command runs directly, with no record, hand-over or time-out: %v", why)
	return cannotStart(shell.Replace(argv))
}

// printReceipt tells of a command that goes on in the background.
func (a *app) printReceipt(result ingest.ExecResult, held *heldOutput, asJSON bool) error {
	receipt := execReceipt{BackgroundTask: result.Background, Background: true, Collect: "tasklog wait " + result.Background.TaskID}
	if text, whole := held.whole(); asJSON && whole {
		receipt.Output = &text
	} else if result.MidLine {
		a.out.Blank()
	}
	if asJSON {
		return terminal.JSONLine(a.out, receipt)
	}
	a.out.Printf("The command goes on in the background as task %s.\nOutput: %s\nResult: %s", receipt.TaskID, receipt.OutputFile, receipt.Collect)
	return nil
}

func (a *app) outputDir() outfile.Dir { return outfile.In(string(a.link.Home)) }

// awaitRecordTimeout bounds the wait for a task that was handed over to reach the log.
const awaitRecordTimeout = 30 * time.Second

// awaitRecord covers a hand-over that the log was too slow for: if a supervisor on this machine runs
// a task of this name, it waits until the log has that task.
func (a *app) awaitRecord(ctx context.Context, client *api.Client, name string) {
	ctx, cancel := context.WithTimeout(ctx, awaitRecordTimeout)
	defer cancel()
	var delay backoff.Delay
	for a.outputDir().InUse(name) {
		if _, err := client.Get(ctx, name); !errors.Is(err, api.ErrNotFound) {
			return
		}
		if delay.Wait(ctx) != nil {
			return
		}
	}
}
