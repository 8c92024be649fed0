package main

import (
	"context"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/notice"
)

// attemptsWithoutFollow is how often --exec is tried by a command that is expected to end.
const attemptsWithoutFollow = 3

func (a *app) noticesCommand() *cobra.Command {
	var config notice.Config
	var handler notice.Handler
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "notices --name NAME",
		Short: "Print each ending once",
		Long: "Print each settled ending of a background task that this name has not been given, or nothing.\n" +
			"A new name starts from now. Callers that share a name share its notices, so use one name for\n" +
			"each reader and set of filters.\n\n" +
			"A printed notice is never repeated. With --exec, a notice is never lost: it counts as given when\n" +
			"the command exits 0, and after a crash the command runs again with the same $TASKLOG_NOTICE_ID.",
		Example: `  tasklog notices --name me --source exec
  tasklog notices --name digest --since 1d --json
  tasklog notices --name desktop --status failed --follow --exec 'notify-send "$TASKLOG_NOTICE"'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case config.Name == "" || len(config.Name) > notice.MaxName:
				return exitf(exitUsage, "--name takes from 1 to %d bytes", notice.MaxName)
			case cmd.Flags().Changed("exec") && handler.Command == "":
				return exitf(exitUsage, "--exec needs a command")
			case handler.Attempts < 0 || handler.Attempts > 0 && handler.Command == "":
				return exitf(exitUsage, "--attempts is a count for --exec")
			}
			// Here --since bounds the endings, not the starts.
			config.Since, config.Filter.Since = config.Filter.Since, time.Time{}
			return a.notices(cmd.Context(), config, handler, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Name, "name", "", "who is asking; each `name` is given each ending once")
	cobra.CheckErr(cmd.MarkFlagRequired("name"))
	a.addFilterFlags(cmd, &config.Filter)
	flags.Lookup("since").Usage = "start a new name at what was logged since a time, a date, or a duration ago such as 2h"
	flags.BoolVarP(&config.Follow, "follow", "f", false, "wait for more notices")
	flags.VarP(limitFlag{&config.Limit}, "limit", "n", "take at most this many, and leave the rest for the next call")
	flags.StringVar(&handler.Command, "exec", "", "run a shell `command` for each, with the view on stdin and the text in $TASKLOG_NOTICE")
	flags.IntVar(&handler.Attempts, "attempts", 0, "give a notice up after the command has failed this many `times`; by default, never")
	addJSONFlag(cmd, &asJSON)
	cmd.MarkFlagsMutuallyExclusive("exec", "json")
	return cmd
}

func (a *app) notices(ctx context.Context, config notice.Config, handler notice.Handler, asJSON bool) error {
	if _, err := a.connect(ctx); err != nil {
		return err
	}
	running, stop := untilInterrupted(ctx)
	defer stop()
	reader := notice.NewReader(a.link.JS, config)
	var err error
	if handler.Command != "" {
		handler.Stdout, handler.Stderr, handler.Warn = a.stdout, a.stderr, a.warn
		handler.GiveUp = handler.Attempts > 0
		if !handler.GiveUp && !config.Follow {
			handler.Attempts = attemptsWithoutFollow
		}
		err = reader.Handle(running, handler.Handle)
	} else {
		// A closed pipe must fail the write and not end the process, so that the notice is put back.
		signal.Ignore(syscall.SIGPIPE)
		err = reader.Take(running, func(n *notice.Notice) error {
			if asJSON {
				return terminal.JSONLine(a.out, n)
			}
			a.out.Printf("%s", n.Notice.Text)
			return a.out.Err()
		})
	}
	if running.Err() != nil {
		return nil
	}
	return err
}
