package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/notice"
)

// attemptsWithoutFollow is how often --exec is tried for a notice when neither --follow nor --attempts is
// given. Such a call is expected to end, so it then fails, and leaves the notice for the next call.
const attemptsWithoutFollow = 3

type noticesOptions struct {
	reader  notice.Config
	handler notice.Handler
	asJSON  bool
}

func (a *app) noticesCommand() *cobra.Command {
	var options noticesOptions
	cmd := &cobra.Command{
		Use:   "notices --name NAME",
		Short: "Print one notice for each task that ends, or needs attention",
		Long: "Print a notice for each background task that has settled, unless this name has had that notice.\n" +
			"If there is none, print nothing. A new name starts from now. Callers that share a name share its\n" +
			"notices, so use one name for each reader and set of filters.\n\n" +
			"With --on, also tell of a task that is waiting for a person, has stalled, or has spent too much.\n" +
			"Each wait, stall and overspending is told once. --status then selects only among the endings.\n\n" +
			"A printed notice is never repeated. With --exec, a notice is never lost: it counts as delivered when\n" +
			"the command exits 0, and after a crash the command runs again with the same $TASKLOG_NOTICE_ID.",
		Example: `  tasklog notices --name me --source exec
  tasklog notices --name digest --since 1d --json
  tasklog notices --name attention --on waiting,stalled,spent --stalled-after 15m --spent-over 2000000 --follow
  tasklog notices --name desktop --status failed --follow --exec 'notify-send "$TASKLOG_NOTICE"'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hasCommand := options.handler.Command != ""
			switch {
			case options.reader.Name == "" || len(options.reader.Name) > notice.MaxName:
				return exitf(exitUsage, "--name must be from 1 to %d bytes long", notice.MaxName)
			case cmd.Flags().Changed("exec") && !hasCommand:
				return exitf(exitUsage, "--exec needs a command")
			case options.handler.Attempts < 0, options.handler.Attempts > 0 && !hasCommand:
				return exitf(exitUsage, "--attempts needs --exec, and cannot be negative")
			}
			if err := checkThresholds(&options.reader); err != nil {
				return err
			}
			// For this command, --since applies to when a task's end was logged, and not to its start.
			options.reader.Since = options.reader.Filter.Since
			options.reader.Filter.Since = time.Time{}
			return a.notices(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.reader.Name, "name", "", "identify the reader by this `name`; each name gets each notice once")
	cobra.CheckErr(cmd.MarkFlagRequired("name"))
	a.addFilterFlags(cmd, &options.reader.Filter)
	flags.Lookup("since").Usage = "if the name is new, start with what was logged since a time, a date, or a duration ago such as 2h"
	addMultiEnumFlag(cmd, &options.reader.On, notice.Kinds(), "on", "tell of these, by default only the first")
	flags.Var(positiveDurationFlag{&options.reader.StalledAfter}, "stalled-after",
		"with --on stalled, how long an agent or a workflow must be silent (default 10m)")
	flags.Int64Var(&options.reader.SpentOver, "spent-over", 0,
		"with --on spent, the most `tokens` that a task may spend, counting those of the cache")
	flags.BoolVarP(&options.reader.Follow, "follow", "f", false, "wait for more notices")
	flags.VarP(limitFlag{&options.reader.Limit}, "limit", "n", "take at most this many, and leave the rest for the next call")
	flags.StringVar(&options.handler.Command, "exec", "",
		"run a shell `command` for each notice, with the task's view on stdin and the text in $TASKLOG_NOTICE")
	flags.IntVar(&options.handler.Attempts, "attempts", 0,
		"skip a notice after the command has failed this many `times`; by default none is skipped")
	addJSONFlag(cmd, &options.asJSON)
	cmd.MarkFlagsMutuallyExclusive("exec", "json")
	return cmd
}

// checkThresholds refuses a threshold that would have no effect, and a kind of notice that lacks its own.
func checkThresholds(config *notice.Config) error {
	wantsSpent := slices.Contains(config.On, notice.Spent)
	switch {
	case config.StalledAfter != 0 && !slices.Contains(config.On, notice.Stalled):
		return exitf(exitUsage, "--stalled-after needs --on stalled")
	case config.SpentOver != 0 && !wantsSpent:
		return exitf(exitUsage, "--spent-over needs --on spent")
	case config.SpentOver <= 0 && wantsSpent:
		return exitf(exitUsage, "--on spent needs --spent-over, with a number of tokens above 0")
	}
	return nil
}

func (a *app) notices(ctx context.Context, options noticesOptions) error {
	if _, err := a.connect(ctx); err != nil {
		return err
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	options.reader.OnNote = a.printNote
	reader := notice.NewReader(a.conn.JS, options.reader)
	var err error
	if options.handler.Command != "" {
		err = a.execNotices(ctx, reader, options)
	} else {
		err = a.printNotices(ctx, reader, options)
	}
	if ctx.Err() != nil {
		return nil // an interrupt is the ordinary way to end --follow
	}
	return err
}

// execNotices runs the command of --exec for each notice, at least once.
func (a *app) execNotices(ctx context.Context, reader *notice.Reader, options noticesOptions) error {
	handler := options.handler
	handler.Stdout = a.stdout
	handler.Stderr = a.stderr
	handler.Warn = a.warn
	givesUp := handler.Attempts > 0
	if !givesUp && !options.reader.Follow {
		handler.Attempts = attemptsWithoutFollow
	}
	return reader.Handle(ctx, func(ctx context.Context, n *notice.Notice) error {
		err := handler.Handle(ctx, n)
		if !errors.Is(err, notice.ErrCommandFailed) {
			return err
		}
		if givesUp {
			a.warn("%v; its notice is given up", err)
			return nil
		}
		return fmt.Errorf("%w; its notice is kept for the next call", err)
	})
}

// printNotices prints each notice, at most once.
func (a *app) printNotices(ctx context.Context, reader *notice.Reader, options noticesOptions) error {
	// A closed pipe must fail the write and not end the process, so that the notice is put back.
	signal.Ignore(syscall.SIGPIPE)
	return reader.Take(ctx, func(n *notice.Notice) error {
		if options.asJSON {
			return terminal.JSONLine(a.out, n)
		}
		a.out.Printf("%s", n.Notice.Text)
		return a.out.Err()
	})
}
