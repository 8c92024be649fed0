package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/redact"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/supervise"
	"github.com/tasklog-dev/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/wrap"
)

func (a *app) execCommand() *cobra.Command {
	job := supervise.Job{MaxOutput: 64 << 20}
	var asJSON bool
	var socket int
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
			job.Argv, job.Command = argv, supervise.Quote(argv)
			if config, _ := redactConfig(cmd); config.OmitContent && len(argv) > 1 { // PreRunE has checked it
				job.Command = supervise.Quote(argv[:1]) + " " + redact.Omitted // the arguments may be a prompt
			}
			switch {
			case min(job.YieldAfter, job.Timeout, job.KillAfter) < 0:
				return exitf(exitUsage, "--yield-after, --timeout and --kill-after cannot be negative")
			case disabled():
				return cannotStart(wrap.Replace(argv))
			case socket != 0:
				return a.supervise(cmd.Context(), socket, job)
			}
			return a.exec(argv, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.DurationVar(&job.YieldAfter, "yield-after", 10*time.Second, "move the command to the background after this long")
	flags.DurationVar(&job.Timeout, "timeout", 0, "stop the command after this long, in the background too; by default, never")
	flags.DurationVar(&job.KillAfter, "kill-after", 5*time.Second, "when it is stopped, send KILL this long after TERM")
	flags.Var(outputLimitFlag{&job.MaxOutput}, "max-output", "keep the output file within this size")
	flags.StringVar(&job.Title, "title", "", "what to call the task; by default, the command")
	flags.BoolVar(&asJSON, "json", false, "if the command moves to the background, print one JSON object that holds the output so far")
	flags.IntVar(&socket, "supervise", 0, "be the supervisor of the caller at this file descriptor")
	cobra.CheckErr(flags.MarkHidden("supervise"))
	a.addRecordFlags(cmd, &job.Record)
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

func (a *app) outputDir() outfile.Dir { return outfile.Dir(a.link.Home.Path(daemon.OutputDir)) }

func (a *app) prepareOutput() error {
	if err := a.configure(); err != nil {
		return err
	} else if a.link.Home == "" {
		return errors.New("set TASKLOG_HOME, which holds the output files")
	}
	return a.outputDir().Prepare()
}

// execReceipt is what `exec --json` prints at a hand-over.
type execReceipt struct {
	*supervise.Receipt
	Background bool   `json:"background"`
	Collect    string `json:"collect"`
	// Output is absent if there was too much to hold, and it has come before this line instead.
	Output *string `json:"output,omitempty"`
}

func (a *app) exec(argv []string, asJSON bool) error {
	if err := a.prepareOutput(); err != nil {
		a.warn("the command runs directly, with no record, hand-over or time-out: %v", err)
		return cannotStart(wrap.Replace(argv))
	}
	caller := supervise.Caller{
		Args: func(socket int) []string {
			return append([]string{"--supervise=" + strconv.Itoa(socket)}, os.Args[1:]...)
		},
		Stdin: os.Stdin, Stdout: a.stdout, Stderr: a.stderr,
	}
	held := &supervise.Held{To: a.stdout}
	if asJSON {
		caller.Stdout = held
	}
	outcome, err := supervise.Call(caller)
	if outcome.Receipt == nil {
		_ = held.Release() // as for the command, a closed output does not change the exit status
	}
	for _, message := range outcome.Messages {
		a.warn("%s", message)
	}
	if err != nil {
		return err
	} else if outcome.Receipt == nil {
		return &exit{Exit: outcome.Exit}
	}

	receipt := execReceipt{Receipt: outcome.Receipt, Background: true, Collect: "tasklog wait " + outcome.Receipt.TaskID}
	if text, whole := held.Text(); asJSON && whole {
		receipt.Output = &text
	} else if outcome.MidLine {
		a.out.Blank()
	}
	if asJSON {
		return terminal.JSONLine(a.out, receipt)
	}
	a.out.Printf("The command goes on in the background as task %s.\nOutput: %s\nResult: %s", receipt.TaskID, receipt.OutputFile, receipt.Collect)
	return nil
}

func (a *app) supervise(ctx context.Context, socket int, job supervise.Job) error {
	if err := a.configure(); err != nil {
		return fmt.Errorf("supervise: %w", err)
	}
	// On this machine any later command delivers the spool. Readers elsewhere have only the log.
	patience := time.Hour
	if a.link.Private() {
		patience = 30 * time.Second
	}
	describeProcess(ctx, &job.Record, job.Argv)
	return supervise.Serve(ctx, socket, job, supervise.Host{
		Output: a.outputDir(), Patience: patience, Disconnect: a.link.Close,
		Outbox: func(connected func(jetstream.JetStream)) *record.SpoolingSink {
			return a.outbox(ctx, record.OutboxConfig{}, connected)
		},
	})
}

// awaitRecord covers a hand-over that the log was too slow for: if a supervisor on this machine runs
// a task of this name, it waits until the log has that task.
func (a *app) awaitRecord(ctx context.Context, client *api.Client, name string) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	var backoff stream.Backoff
	for a.outputDir().InUse(name) {
		if _, err := client.Get(ctx, name); !errors.Is(err, api.ErrNotFound) {
			return
		}
		if backoff.Wait(ctx) != nil {
			return
		}
	}
}
