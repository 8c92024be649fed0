package main

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

const (
	defaultMaxOutput = 64 << 20
	// execTaskTimeout bounds the wait for a task of `exec` to reach the log.
	execTaskTimeout = 30 * time.Second
)

type execOptions struct {
	config ingest.ExecConfig
	asJSON bool
}

// execReceipt is what `exec --json` prints when its command moves to the background.
type execReceipt struct {
	*ingest.BackgroundTask
	Background bool `json:"background"`
	// Collect is the command line that waits for the result.
	Collect string `json:"collect"`
	// Output is the standard output so far. It is absent if there was too much to buffer, and has then been
	// printed before the receipt.
	Output *string `json:"output,omitzero"`
}

func (a *app) execCommand() *cobra.Command {
	var options execOptions
	config := &options.config
	config.MaxOutput = defaultMaxOutput
	config.SupervisorArgs = []string{superviseName}
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND...",
		Short: "Run a command as a task, in the background if it is slow",
		Long: "Run a command as a task. If it ends within --yield-after, its output and exit status are as if it\n" +
			"had been run directly. If not, exec prints the task's id and exits 0, and the command goes on.\n" +
			"Collect the result with `tasklog wait` or `tasklog notices`. With TASKLOG_DISABLE=1, exec only runs\n" +
			"the command.",
		Example: `  tasklog exec -- make test
  tasklog exec --yield-after 0s --timeout 1h --json -- ./soak.sh
  tasklog exec --title Review -- claude -p "Review it" --output-format stream-json --verbose`,
		Args: needsArgument,
		RunE: func(cmd *cobra.Command, argv []string) error {
			if min(config.YieldAfter, config.Timeout, config.KillAfter) < 0 {
				return exitf(exitUsage, "--yield-after, --timeout and --kill-after cannot be negative")
			}
			return a.exec(cmd.Context(), argv, options)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after the command's name are the command's own
	flags.DurationVar(&config.YieldAfter, "yield-after", 10*time.Second, "move the command to the background after this long")
	flags.DurationVar(&config.Timeout, "timeout", 0, "stop the command after this long, even in the background; by default there is no limit")
	flags.DurationVar(&config.KillAfter, "kill-after", 5*time.Second, "when stopping the command, send KILL this long after TERM")
	flags.Var(outputLimitFlag{&config.MaxOutput}, "max-output", "keep the output file within this size")
	flags.StringVar(&config.Title, "title", "", "give the task this title; the default is the command")
	flags.BoolVar(&options.asJSON, "json", false, "if the command moves to the background, print one JSON object that holds the output so far")
	a.addRecordFlags(cmd, &config.Options)
	return cmd
}

// exec runs a command under a supervisor. It prints a receipt if the command moves to the background, and
// otherwise ends as the command did.
func (a *app) exec(ctx context.Context, argv []string, options execOptions) error {
	if recordingDisabled() {
		return replaceProcess(argv)
	}
	if err := a.configure(); err != nil {
		return a.execUnrecorded(argv, err)
	}
	if a.conn.Home == "" {
		return a.execUnrecorded(argv, errors.New("set TASKLOG_HOME, which holds the output files"))
	}

	config := options.config
	config.Args = argv
	config.Stdin = os.Stdin
	config.Stdout = a.stdout
	config.Stderr = a.stderr
	buffer := &receiptBuffer{stdout: a.stdout}
	if options.asJSON {
		config.Stdout = buffer
	}
	// A closed output must not change how this process ends, even after the command has ended.
	discardSignals(syscall.SIGPIPE)

	result, err := a.recorder(ingest.Config{}).Exec(ctx, config)
	if result.Background != nil {
		if options.asJSON {
			return a.printReceiptJSON(result, buffer)
		}
		a.printReceipt(result)
		return nil
	}
	_ = buffer.flush() // a closed output does not change the exit status
	if errors.Is(err, ingest.ErrNoOutputDir) {
		return a.execUnrecorded(argv, err)
	}
	if err != nil {
		return err
	}
	return &exitError{status: shell.Exit(result.Exit)}
}

// execUnrecorded warns that a command cannot be recorded, and replaces this process with it.
func (a *app) execUnrecorded(argv []string, reason error) error {
	a.warn("the command runs directly, with no record, hand-over or time-out: %v", reason)
	return replaceProcess(argv)
}

func newExecReceipt(task *ingest.BackgroundTask) execReceipt {
	return execReceipt{BackgroundTask: task, Background: true, Collect: "tasklog wait " + task.TaskID}
}

// printReceipt says, starting on a new line, that the command goes on in the background.
func (a *app) printReceipt(result ingest.ExecResult) {
	if result.MidLine {
		a.out.Blank()
	}
	receipt := newExecReceipt(result.Background)
	a.out.Printf("The command goes on in the background as task %s.\nOutput: %s\nResult: %s",
		receipt.TaskID, receipt.OutputFile, receipt.Collect)
}

// printReceiptJSON prints the receipt on a line of its own, with the output in it unless that was printed.
func (a *app) printReceiptJSON(result ingest.ExecResult, buffer *receiptBuffer) error {
	receipt := newExecReceipt(result.Background)
	if !buffer.flushed {
		receipt.Output = new(string(buffer.data))
	} else if result.MidLine {
		a.out.Blank()
	}
	return terminal.JSONLine(a.out, receipt)
}

func (a *app) outputDir() outfile.Dir { return outfile.In(string(a.conn.Home)) }

// awaitExecTask waits until the log has the named task, if a supervisor on this machine is running it.
// `exec` does not wait for a slow log, so its caller can hold a task's id before the log knows the task.
func (a *app) awaitExecTask(ctx context.Context, client *api.Client, name string) {
	ctx, cancel := context.WithTimeout(ctx, execTaskTimeout)
	defer cancel()
	var delay backoff.Delay
	for a.outputDir().InUse(name) {
		if _, err := client.Get(ctx, name); !errors.Is(err, api.ErrNotFound) {
			return
		}
		if err := delay.Wait(ctx); err != nil {
			return
		}
	}
}
