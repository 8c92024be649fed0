package main

import (
	"context"
	"errors"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/follow/opencode"
	"github.com/tasklog-dev/tasklog/internal/record"
)

func (a *app) followOpencodeCommand() *cobra.Command {
	var config opencode.Config
	cmd := &cobra.Command{
		Use:   "opencode [URL]",
		Short: "Record the sessions of an opencode server",
		Long: "Record the tasks of every session of an opencode server, version 2 or 1, until interrupted.\n" +
			"Without a URL it follows the background service that opencode 2 starts by itself.\n" +
			"It waits for a server that is away, and then asks for what it missed. While it runs,\n" +
			"`tasklog stop` and `tasklog background` work on the server's tasks.",
		Example: `  tasklog follow opencode
  OPENCODE_SERVER_PASSWORD=secret tasklog follow opencode http://127.0.0.1:4096`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var url string
			if len(args) > 0 {
				url = args[0]
			}
			if config.Target, err = opencode.ParseTarget(url); err != nil {
				return exitf(exitUsage, "%w", err)
			}
			return a.followOpencode(cmd.Context(), config)
		},
	}
	a.addRecordFlags(cmd, &config.Record)
	return cmd
}

func (a *app) followOpencode(ctx context.Context, config opencode.Config) error {
	if err := a.configure(); err != nil {
		return err
	}
	orders := make(chan *nats.Conn, 1)
	outbox := a.outbox(ctx, record.OutboxConfig{}, func(js jetstream.JetStream) { orders <- js.Conn() })
	config.Sink, config.Orders, config.Tell, config.Log = outbox, orders, a.warn, a.link.Name()
	if a.link.Home != "" {
		config.Dir = a.link.Home.Path(daemon.FollowDir)
	}
	config.Record.Opened.Host, _ = os.Hostname() // it is left out if it cannot be found out

	interrupted, stop := untilInterrupted(ctx)
	defer stop()
	err := opencode.Follow(interrupted, config)
	a.link.EnableRestart()
	undelivered := outbox.Close(pipePatience)
	if err == nil && errors.Is(undelivered, record.ErrSpooled) {
		return exitf(0, "%w", undelivered)
	}
	return errors.Join(err, undelivered)
}
