package main

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"sync"
	"time"
	_ "time/tzdata" // The page names its time zone, which a container may have no file for.

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api/httpapi"
)

// browserTimeout is how long to wait for the program that opens a link. If that has to start the browser,
// it runs for as long as the browser does.
const browserTimeout = 2 * time.Second

// pageOptions says how `ui` and `demo` open the page.
type pageOptions struct {
	printOnly bool
	// task is the id of the task to show first, or "".
	task string
}

func (o *pageOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.printOnly, "print-url", false, "only print the link, and do not open a browser")
}

func (a *app) uiCommand() *cobra.Command {
	var page pageOptions
	cmd := &cobra.Command{
		Use:   "ui [TASK]",
		Short: "Open the live page in a browser",
		Long: "Open the live page in a browser, showing a task if one is named. The command prints a link that can\n" +
			"log a browser in during the next hour. With TASKLOG_URL, it serves the page on loopback until it is\n" +
			"interrupted.",
		Example: `  tasklog ui
  tasklog ui w45xviope
  tasklog ui --print-url`,
		Args:              atMostOneArgument,
		ValidArgsFunction: a.completeTasks,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.ui(cmd.Context(), args, page) },
	}
	page.addFlags(cmd)
	return cmd
}

// ui opens the daemon's page. For an external log, it serves the page itself.
func (a *app) ui(ctx context.Context, args []string, page pageOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		task, err := client.Get(ctx, args[0])
		if err != nil {
			return err
		}
		page.task = task.ID
	}
	endpoint := a.conn.Endpoint()
	if endpoint == nil {
		return a.servePage(ctx, page)
	}
	a.openPage(page, endpoint.HTTP(), endpoint.Token)
	return nil
}

// openPage prints a link that logs in to the page at baseURL and, without --print-url, opens a browser.
func (a *app) openPage(page pageOptions, baseURL, token string) {
	a.out.Printf("%s", httpapi.LoginURL(baseURL, token, httpapi.LoginOptions{Task: page.task}))
	if page.printOnly {
		return
	}
	// The browser gets its link on a command line, which other users can read, so that link works only once.
	link := httpapi.LoginURL(baseURL, token, httpapi.LoginOptions{Task: page.task, SingleUse: true})
	browser.Stdout = nil
	browser.Stderr = nil
	opened := make(chan error, 1)
	go func() { opened <- browser.OpenURL(link) }()
	select {
	case <-time.After(browserTimeout):
	case err := <-opened:
		if err != nil {
			a.warn("no browser could be opened (%v); open the link yourself", err)
		}
	}
}

// servePage serves an external log to this machine's browser, with this user's NATS credentials.
func (a *app) servePage(ctx context.Context, page pageOptions) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()

	// Credentials that only read may not stop a task. That denial must fail the one request, and not abort
	// the command. A denial does not say which request caused it, so stops go one at a time.
	var stopMu sync.Mutex
	stopContext := func(ctx context.Context) (context.Context, func()) {
		stopMu.Lock()
		ctx, release := a.conn.UntilDenied(ctx)
		return ctx, func() {
			release()
			stopMu.Unlock()
		}
	}
	config := httpapi.Config{
		Token:       rand.Text(),
		StopContext: stopContext,
		Output:      outputConfig(a.conn.Home, patternsInEnvironment()),
		Logger:      slog.New(slog.NewTextHandler(a.stderr, nil)),
	}
	a.warn("serving the page for %s until you press Ctrl+C", a.conn.Name())
	go a.openPage(page, "http://"+listener.Addr().String(), config.Token)
	return httpapi.Serve(ctx, listener, a.conn.JS, config)
}
