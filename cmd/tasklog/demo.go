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
	"github.com/tasklog-dev/tasklog/api/httpapi"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/demo"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/projector"
)

func (a *app) demoCommand() *cobra.Command {
	page := pageOptions{task: demo.Workflow}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a recorded workflow on the page, without an agent or an API key",
		Long: "Play recordings of Claude Code at their own pace, and open the page on a workflow of 61 agents.\n" +
			"The recordings go to a temporary store, which is deleted at the end. Your own log is not touched.",
		Example: `  tasklog demo
  tasklog demo --print-url`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context(), page) },
	}
	page.addFlags(cmd)
	return cmd
}

// demo runs a daemon in a temporary home until it is interrupted, and plays the recordings into it.
func (a *app) demo(ctx context.Context, page pageOptions) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	// The store must be deleted when the terminal closes, too. Under nohup the demo outlives the terminal.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	home, err := os.MkdirTemp("", "tasklog-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)

	a.conn.Home = daemon.Home(home)
	errorsOnly := slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	return a.serveDaemon(ctx, serveOptions{
		role:      roleBoth,
		http:      httpapi.Config{Demo: true},
		projector: projector.Config{Replicas: 1, Logger: errorsOnly},
		extraWork: func(ctx context.Context, js jetstream.JetStream) error { return a.playDemo(ctx, js, page) },
	})
}

// playDemo waits for the demo's daemon, opens the page and plays the recordings.
func (a *app) playDemo(ctx context.Context, js jetstream.JetStream, page pageOptions) error {
	// The recordings' clocks run from when they are loaded, so the log has to be ready first.
	if _, err := api.New(js).List(ctx, tasklog.Filter{}, api.ListOptions{}); err != nil {
		return err
	}
	endpoint, err := a.conn.Home.Find()
	if endpoint == nil {
		return err
	}
	a.warn("playing for about a minute; Ctrl+C ends the demo. Meanwhile, try: TASKLOG_HOME=%s tasklog watch", a.conn.Home)
	go a.openPage(page, endpoint.HTTP(), endpoint.Token)
	return demo.Play(ctx, js, string(a.conn.Home))
}
