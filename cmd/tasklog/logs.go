package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

type logsOptions struct {
	follow, asJSON bool
	// tail is negative for the whole file.
	tail int
}

func (a *app) logsCommand() *cobra.Command {
	var options logsOptions
	cmd := &cobra.Command{
		Use:   "logs TASK",
		Short: "Print a task's output file",
		Long: "Print a task's output file, which is on the machine where the task ran and is not redacted.\n" +
			"A pipe gets its bytes as they are. A terminal gets its lines without control sequences.",
		Example: `  tasklog logs x4kq7mzt2ab
  tasklog logs -f --tail 20 b6rbc7doi`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTasks,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("tail") {
				options.tail = -1
			} else if options.tail < 0 {
				return exitf(exitUsage, "--tail cannot be negative")
			}
			return a.logs(cmd.Context(), args[0], options)
		},
	}
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "go on printing until the task has settled")
	cmd.Flags().IntVarP(&options.tail, "tail", "n", 0, "start this many `lines` from the end")
	addJSONFlag(cmd, &options.asJSON)
	return cmd
}

func (a *app) logs(ctx context.Context, name string, options logsOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	a.awaitRecord(ctx, client, name)
	task, err := client.Get(ctx, name)
	if err != nil {
		return err
	}
	file, err := a.outputDir().Open(&task)
	if errors.Is(err, fs.ErrNotExist) {
		return missingOutput(ctx, client, &task)
	} else if err != nil {
		return err
	}
	defer file.Close()
	if options.tail >= 0 {
		if err := outfile.SeekLastLines(file, options.tail); err != nil {
			return err
		}
	}

	ended := make(chan error, 1)
	go func() {
		var err error
		if options.follow {
			_, err = client.Wait(ctx, task.ID)
		}
		ended <- err
	}()
	var to io.Writer = a.out
	lines := &outfile.Lines{Each: func(line string) error {
		if options.asJSON {
			return terminal.JSONLine(a.out, map[string]string{"line": line})
		}
		a.out.Printf("%s", textfmt.Plain(line))
		return a.out.Err()
	}}
	if options.asJSON || a.out.Interactive || a.out.Width > 0 {
		to = lines
	}
	return errors.Join(outfile.Follow(to, file, ended), lines.Flush())
}

func missingOutput(ctx context.Context, client *api.Client, task *tasklog.Task) error {
	here, _ := os.Hostname()
	if run, err := client.Run(ctx, task.Run); err == nil && run.Host != "" && run.Host != here {
		return fmt.Errorf("task %s ran on %s, and its output file is there: %s", task.TaskID, run.Host, task.OutputFile)
	}
	return fmt.Errorf("the output file of task %s is gone, or belongs to another machine or TASKLOG_HOME: %s", task.TaskID, task.OutputFile)
}
