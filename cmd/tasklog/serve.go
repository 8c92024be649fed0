package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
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
	// local is nil on an external server.
	local *api.LocalStore

	listen string
	http   httpapi.Config
	// listener is nil if HTTP is off.
	listener net.Listener
	// beside, if not nil, is other work to do while serving.
	beside func(context.Context, jetstream.JetStream) error
}

func (a *app) serveCommand() *cobra.Command {
	o := serveOptions{role: roleBoth}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service in the foreground",
		Long: "Run the projector and the API in the foreground. Without TASKLOG_URL this is the private daemon,\n" +
			"with its own NATS server. With it, any number may run: all serve reads, and one projects.\n" +
			"There HTTP is off without --listen, which takes its token from TASKLOG_TOKEN or TASKLOG_TOKEN_FILE.",
		Example: `  tasklog serve
  TASKLOG_URL=nats://nats-1,nats://nats-2,nats://nats-3 tasklog serve --replicas 3
  TASKLOG_URL=nats://nats-1 TASKLOG_TOKEN_FILE=token tasklog serve --listen :8080 --allow-host tasklog.example.com`,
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
	cmd.Flags().StringVar(&o.listen, "listen", "", "serve HTTP on this `address`, such as 127.0.0.1:8080; a projector serves only health and metrics")
	cmd.Flags().Func("allow-host", "answer HTTP requests for this host `name` too; repeat for several", appendParsed(&o.http.Hosts, httpapi.ParseHost))
	cmd.Flags().Func("allow-origin", "let pages from this `origin` call the HTTP API; repeat for several", appendParsed(&o.http.Origins, httpapi.ParseOrigin))
	cmd.Flags().BoolVar(&o.onDemand, "on-demand", false, "a command started this daemon, and a newer tasklog may replace it")
	cobra.CheckErr(cmd.Flags().MarkHidden("on-demand"))
	return cmd
}

func appendParsed(list *[]string, parse func(string) (string, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*list = append(*list, value)
		return err
	}
}

func (a *app) serveDaemon(ctx context.Context, o serveOptions) error {
	if o.role != roleBoth || o.projector.Replicas != 1 || o.listen != "" {
		return exitf(exitUsage, "--role, --replicas and --listen are for an external server; set TASKLOG_URL")
	}
	d, err := daemon.Start(ctx, a.link.Home, o.projector.Logger, a.recorder(ingest.Config{}).Forget)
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
	o.projector.Logger.Info("serving", "home", a.link.Home, "nats", d.NATS(), "http", d.HTTP(), "pid", d.PID)
	o.local = &api.LocalStore{
		Dir: string(a.link.Home), Snapshot: a.link.Home.Path(daemon.SnapshotFile),
		Space:      func() (free, reserved uint64) { return d.Free(), d.Reserved() },
		WriteError: d.WriteError, AroundLoad: serviceHeadroom.paceAfter,
	}
	o.listener, o.http.Token = d.Listener, d.Token
	return serve(ctx, js, o)
}

func (a *app) serveExternal(ctx context.Context, o serveOptions) (err error) {
	if o.listen != "" {
		if o.http.Token, err = httpToken(); err != nil {
			return err
		}
		if o.listener, err = net.Listen("tcp", o.listen); err != nil {
			return err
		}
		defer o.listener.Close()
		o.projector.Logger.Info("listening", "http", "http://"+o.listener.Addr().String())
	} else if len(o.http.Hosts)+len(o.http.Origins) > 0 {
		return exitf(exitUsage, "--allow-host and --allow-origin need --listen")
	}
	a.link.OnDenied(a.abort)
	if err := a.link.Open(ctx); err != nil {
		return err
	}
	o.projector.Logger.Info("serving", "nats", a.link.Name(), "role", o.role)
	return serve(ctx, a.link.JS, o)
}

// httpToken reads the token of an external server's HTTP API.
func httpToken() (string, error) {
	token, path := os.Getenv("TASKLOG_TOKEN"), os.Getenv("TASKLOG_TOKEN_FILE")
	if path != "" {
		if token != "" {
			return "", exitf(exitUsage, "set TASKLOG_TOKEN or TASKLOG_TOKEN_FILE, not both")
		}
		saved, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("read TASKLOG_TOKEN_FILE: %w", err)
		}
		text, _ := io.ReadAll(frames.Decode(bytes.NewReader(saved))) // a read from memory does not fail
		token = string(text)
	}
	if token = strings.TrimSpace(token); token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", exitf(exitUsage, "--listen needs a token in TASKLOG_TOKEN or TASKLOG_TOKEN_FILE: one word of ASCII, such as `openssl rand -hex 16` prints")
	}
	return token, nil
}

// serve runs the parts of a role until ctx ends or one of them fails.
func serve(ctx context.Context, js jetstream.JetStream, o serveOptions) error {
	if o.local == nil {
		serviceHeadroom.pace() // a daemon does so once it has its index
	}
	group, ctx := errgroup.WithContext(ctx)
	go releaseWhenIdle(ctx)
	if o.role != roleAPI {
		group.Go(func() error { return projector.Run(ctx, js, o.projector) })
	}
	if o.role != roleProjector {
		group.Go(func() error { return api.Serve(ctx, js, api.ServeConfig{Logger: o.projector.Logger, Local: o.local}) })
	}
	if o.beside != nil {
		group.Go(func() error {
			if err := o.beside(ctx, js); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	if o.listener != nil {
		o.http.Logger = o.projector.Logger
		o.http.MonitorOnly = o.role == roleProjector
		group.Go(func() error { return httpapi.Serve(ctx, o.listener, js, o.http) })
	}
	return group.Wait()
}
