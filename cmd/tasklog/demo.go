package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/demo"
	"github.com/tasklog-dev/tasklog/internal/daemon"
)

func (a *app) demoCommand() *cobra.Command {
	visit := pageVisit{task: demo.Workflow}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a recorded workflow on the page, with no agent or key",
		Long: "Play recordings of Claude Code at their own pace, and open the page on a workflow of 61 agents.\n" +
			"They go to a temporary store, which is deleted at the end. Your own log is not touched.",
		Example: `  tasklog demo
  tasklog demo --print-url`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context(), visit) },
	}
	visit.addFlags(cmd)
	return cmd
}

func (a *app) demo(ctx context.Context, visit pageVisit) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP) // a closed terminal leaves no store behind either
	defer stop()
	home, err := os.MkdirTemp("", "tasklog-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)

	a.link.Home = daemon.Home(home)
	o := serveOptions{role: roleBoth}
	o.projector.Replicas = 1
	o.projector.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	o.beside = func(ctx context.Context, js jetstream.JetStream) error {
		// The recordings' clocks run from when they are loaded, so the log has to be ready.
		if _, err := api.New(js).List(ctx, tasklog.Filter{}, api.ListOptions{}); err != nil {
			return err
		}
		endpoint, err := a.link.Home.Find()
		if endpoint == nil {
			return err
		}
		a.warn("playing for about a minute; Ctrl+C ends the demo. Meanwhile, try: TASKLOG_HOME=%s tasklog watch", home)
		go a.openPage(visit, endpoint.HTTP(), endpoint.Token)
		return demo.Play(ctx, js)
	}
	return a.serveDaemon(ctx, o)
}
