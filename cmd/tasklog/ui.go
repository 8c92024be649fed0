package main

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api/httpapi"
)

func (a *app) uiCommand() *cobra.Command {
	var visit pageVisit
	cmd := &cobra.Command{
		Use:   "ui [TASK]",
		Short: "Open the live page in a browser",
		Long: "Open the live page in a browser, on a task if one is named. The link that it prints logs a browser in\n" +
			"for the next hour. With TASKLOG_URL, it serves the page on loopback until it is interrupted.",
		Example: `  tasklog ui
  tasklog ui w45xviope
  tasklog ui --print-url`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeTasks,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			if len(args) > 0 {
				task, err := client.Get(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				visit.task = task.ID
			}
			if endpoint := a.link.Endpoint(); endpoint != nil {
				a.openPage(visit, endpoint.HTTP(), endpoint.Token)
				return nil
			}
			return a.servePage(cmd.Context(), visit)
		},
	}
	visit.addFlags(cmd)
	return cmd
}

// pageVisit is how the user is to be taken to the page.
type pageVisit struct {
	printOnly bool
	task      string
}

func (v *pageVisit) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&v.printOnly, "print-url", false, "only print the link; open no browser")
}

// openPage prints the link and opens a browser.
func (a *app) openPage(visit pageVisit, base, token string) {
	a.out.Printf("%s", httpapi.LoginURL(base, token, httpapi.LoginOptions{Task: visit.task}))
	if visit.printOnly {
		return
	}
	browser.Stdout, browser.Stderr = nil, nil
	opened := make(chan error, 1)
	// The browser gets its link on a command line, which other users can read.
	link := httpapi.LoginURL(base, token, httpapi.LoginOptions{Task: visit.task, SingleUse: true})
	go func() { opened <- browser.OpenURL(link) }()
	select {
	case <-time.After(2 * time.Second): // an opener that has to start the browser stays as long as that does
	case err := <-opened:
		if err != nil {
			a.warn("no browser could be opened (%v); open the link yourself", err)
		}
	}
}

// servePage serves an external log to this machine's browser, with this user's NATS credentials.
func (a *app) servePage(ctx context.Context, visit pageVisit) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	// Credentials that only read are denied a stop, which must fail that request and not the command.
	var stopping sync.Mutex
	untilDenied := func(ctx context.Context) (context.Context, func()) {
		stopping.Lock()
		ctx, release := a.link.UntilDenied(ctx)
		return ctx, func() { release(); stopping.Unlock() }
	}
	config := httpapi.Config{Token: rand.Text(), StopContext: untilDenied, Logger: slog.New(slog.NewTextHandler(a.stderr, nil))}
	a.warn("serving the page for %s until you press Ctrl+C", a.link.Name())
	go a.openPage(visit, "http://"+listener.Addr().String(), config.Token)
	return httpapi.Serve(ctx, listener, a.link.JS, config)
}
