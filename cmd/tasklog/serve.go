package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/service"
	"github.com/tasklog-dev/tasklog/projector"
)

type role string

const (
	roleBoth      role = "both"
	roleProjector role = "projector"
	roleAPI       role = "api"
)

type serveOptions struct {
	role      role
	projector projector.Config
	onDemand  bool
	home      string
}

func (a *app) serveCommand() *cobra.Command {
	o := serveOptions{role: roleBoth}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service in the foreground",
		Long: "Run the projector and the API in the foreground. Without TASKLOG_URL this is the private daemon,\n" +
			"with its own NATS server. With it, any number may run: all serve reads, and one projects.",
		Example: `  tasklog serve
  TASKLOG_URL=nats://nats-1,nats://nats-2,nats://nats-3 tasklog serve --replicas 3`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.configure(); err != nil {
				return err
			}
			if o.projector.Replicas < 1 || o.projector.Replicas > 5 {
				return exitf(exitUsage, "--replicas must be from 1 to 5")
			}
			o.projector.Logger = slog.New(slog.NewTextHandler(a.stderr, nil))
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			if a.link.Private() {
				return a.serveDaemon(ctx, o)
			}
			return a.serveExternal(ctx, o)
		},
	}
	addChoice(cmd, &o.role, []role{roleBoth, roleProjector, roleAPI}, "role", "what to run")
	cmd.Flags().IntVar(&o.projector.Replicas, "replicas", 1, "how many servers keep the log, if it has to be created")
	cmd.Flags().DurationVar(&o.projector.LostAfter, "lost-after", 30*time.Second, "how long a live recorder may be silent before its run is lost")
	cmd.Flags().BoolVar(&o.onDemand, "on-demand", false, "a command started this daemon, and a newer tasklog may replace it")
	cobra.CheckErr(cmd.Flags().MarkHidden("on-demand"))
	return cmd
}

func (a *app) serveDaemon(ctx context.Context, o serveOptions) error {
	if o.role != roleBoth || o.projector.Replicas != 1 {
		return exitf(exitUsage, "--role and --replicas are for an external server; set TASKLOG_URL")
	}
	d, err := daemon.Start(ctx, a.link.Home, o.projector.Logger)
	if err != nil {
		return err
	}
	defer d.Close()
	js, err := jetstream.New(d.Conn)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := d.Announce(ctx, o.onDemand, func() { d.Withdraw(); stop() }); err != nil {
		return err
	}
	o.projector.Logger.Info("serving", "home", a.link.Home, "nats", d.NATS(), "pid", d.PID)
	o.home = string(a.link.Home)
	return serve(ctx, js, o)
}

func (a *app) serveExternal(ctx context.Context, o serveOptions) error {
	a.link.OnDenied(a.abort)
	if err := a.link.Open(ctx); err != nil {
		return err
	}
	o.projector.Logger.Info("serving", "nats", a.link.Name(), "role", o.role)
	return serve(ctx, a.link.JS, o)
}

// serve runs the parts of a role until ctx ends or one of them fails.
func serve(ctx context.Context, js jetstream.JetStream, o serveOptions) error {
	group, ctx := errgroup.WithContext(ctx)
	if o.role != roleAPI {
		group.Go(func() error { return projector.Run(ctx, js, o.projector) })
	}
	if o.role != roleProjector {
		group.Go(func() error { return service.Run(ctx, js, service.Config{Logger: o.projector.Logger, Home: o.home}) })
	}
	return group.Wait()
}
