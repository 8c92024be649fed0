package main

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// wholeFile is the value of logsOptions.tail without --tail.
const wholeFile = -1

type logsOptions struct {
	// tail is how many lines from the end to start, or wholeFile.
	tail   int
	follow bool
	asJSON bool
}

func (a *app) logsCommand() *cobra.Command {
	var options logsOptions
	cmd := &cobra.Command{
		Use:   "logs TASK",
		Short: "Print a task's output file",
		Long: "Print a task's output file, which is on the machine where the task ran and is not redacted.\n" +
			"In a pipe the bytes are unchanged. On a terminal, control sequences are removed.",
		Example: `  tasklog logs x4kq7mzt2ab
  tasklog logs -f --tail 20 b6rbc7doi`,
		Args:              cobra.MatchAll(needsArgument, atMostOneArgument),
		ValidArgsFunction: a.completeTasks,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.tail < 0 {
				return exitf(exitUsage, "--tail cannot be negative")
			}
			if !cmd.Flags().Changed("tail") {
				options.tail = wholeFile
			}
			return a.logs(cmd.Context(), args[0], options)
		},
	}
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "keep printing until the task has settled")
	cmd.Flags().IntVarP(&options.tail, "tail", "n", 0, "start this many `lines` from the end")
	addJSONFlag(cmd, &options.asJSON)
	return cmd
}

func (a *app) logs(ctx context.Context, name string, options logsOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	a.awaitExecTask(ctx, client, name)
	task, err := client.Get(ctx, name)
	if err != nil {
		return err
	}
	file, err := a.openOutput(ctx, client, &task)
	if err != nil {
		return err
	}
	defer file.Close()
	if options.tail != wholeFile {
		if err := outfile.SeekLastLines(file, options.tail); err != nil {
			return err
		}
	}

	// The file is copied until ended yields a value. Without --follow, it does so at once.
	ended := make(chan error, 1)
	go func() {
		var err error
		if options.follow {
			_, err = client.Wait(ctx, task.ID)
		}
		ended <- err
	}()

	onTerminal := a.out.Interactive || a.out.Width > 0 // a dumb terminal has only a width
	var lines outfile.Lines
	switch {
	case options.asJSON:
		lines.Each = a.printLineAsJSON
	case onTerminal:
		lines.Each = a.printPlainLine
	default:
		return outfile.Follow(a.out, file, ended)
	}
	err = outfile.Follow(&lines, file, ended)
	return errors.Join(err, lines.Flush())
}

func (a *app) printLineAsJSON(line string) error {
	return terminal.JSONLine(a.out, map[string]string{"line": line})
}

func (a *app) printPlainLine(line string) error {
	a.out.Printf("%s", textfmt.Plain(line))
	return a.out.Err()
}

// openOutput opens a task's output file, or explains why it cannot be read.
func (a *app) openOutput(ctx context.Context, client *api.Client, task *tasklog.Task) (*os.File, error) {
	file, err := a.outputDir().Open(task)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missingOutputError(ctx, client, task)
	}
	return file, err
}

// missingOutputError explains why a task's output file is not here, and names the machine that has it if it can.
func missingOutputError(ctx context.Context, client *api.Client, task *tasklog.Task) error {
	run, _ := client.Run(ctx, task.Run) // Without the run, the machine is unknown.
	return outfile.Missing(task, run.Host)
}
