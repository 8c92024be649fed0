// Package httpapi serves a log over HTTP: its views as JSON, their changes as server-sent events, its health
// and metrics, and the live page. docs/http.md lists the routes.
//
// A host program mounts [NewHandler] in its own server, under any prefix. [Serve] runs a server with the
// time-outs of `tasklog serve`. Both read through a query service on the log, as package api does.
//
// # Guarantees
//
//   - A request is refused before it is routed unless its Host and its Origin are allowed; see [Config].
//   - Every route needs a credential, except the health check and the page's static files, which hold no data.
//     Recording needs the token itself, and not the key of a page. The read-only token is good only for GET and HEAD.
//   - The API reports a failure as JSON in the form of RFC 9457.
//   - A watch keeps nothing between connections, so any server of a log can resume one that another began.
//     A reader that stops reading is disconnected, and delays no other.
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Config holds the settings of a handler. Only Token is required.
type Config struct {
	// Token is the secret that requests must send, as `Authorization: Bearer TOKEN`.
	Token string
	// ReadToken, if not empty, is a second token, for dashboards. It cannot stop or record, log in to the page,
	// or read a task's output file, which is no part of the log.
	ReadToken string
	// Hosts are the names by which clients reach the server, besides localhost and its own address. A request
	// for any other name is refused, which prevents DNS rebinding.
	Hosts []string
	// Origins are the other sites whose pages may call the API, such as https://dash.example.com.
	Origins []string
	// NoPage leaves out the live page. MonitorOnly leaves out every route but health and metrics.
	NoPage, MonitorOnly bool
	// StopContext, if not nil, gives each request to stop a task its context. NATS reports a denied permission
	// only through the connection's error handler, so a program can use this to fail such a request at once.
	StopContext func(context.Context) (_ context.Context, release func())
	// Record stores the body of a request to POST /v1/frames, and returns the ids of its runs. Set it to the method
	// PostLines of an ingest.Poster. If it is nil, the route answers 501.
	Record func(ctx context.Context, lines io.Reader) (runs []string, err error)
	// Output lets GET /v1/tasks/{id}/output read this machine's files. If it is nil, the route answers 501.
	// Set it only if whoever has the token may read the files of the user that the program runs as.
	Output *OutputConfig
	// Demo makes the page say that the log holds a demonstration.
	Demo bool
	// StalledAfter is how long a task must have been silent for the metrics to count it as stalled. The default
	// is 10 minutes.
	StalledAfter time.Duration
	// Warnings, if not nil, returns this machine's own warnings, which the metrics count with the log's.
	Warnings func() []string
	// Logger receives the errors of [Serve]'s connections.
	Logger *slog.Logger

	// limits is defaultLimits if it is zero. Only tests set it.
	limits limits
}

// NewHandler returns the API and the page. To serve them under a prefix, wrap the handler in [http.StripPrefix].
// It fails if the config has no token, a read-only token that is the same, an Output without Redact, or a host or
// an origin that [ParseHost] or [ParseOrigin] refuses.
func NewHandler(js jetstream.JetStream, config Config) (http.Handler, error) {
	if config.Token == "" {
		return nil, errors.New("the HTTP API needs a token")
	}
	if config.ReadToken == config.Token {
		return nil, errors.New("the read-only token must differ from the token")
	}
	if config.Output != nil && config.Output.Redact == nil {
		return nil, errors.New("serving output files needs a function that redacts them")
	}
	config.StalledAfter = cmp.Or(config.StalledAfter, protocol.DefaultStalledAfter)
	var err error
	config.Hosts, err = parseAll(config.Hosts, ParseHost)
	if err != nil {
		return nil, err
	}
	config.Origins, err = parseAll(config.Origins, ParseOrigin)
	if err != nil {
		return nil, err
	}
	config.limits = cmp.Or(config.limits, defaultLimits())
	s := &server{Config: config, js: js, client: api.New(js), posting: semaphore.NewWeighted(config.limits.maxPostingBytes)}
	return s.guard(s.routes()), nil
}

// parseAll returns a new slice, so that the caller's config is not changed.
func parseAll(texts []string, parse func(string) (string, error)) ([]string, error) {
	parsed := make([]string, len(texts))
	for i, text := range texts {
		value, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", text, err)
		}
		parsed[i] = value
	}
	return parsed, nil
}

// Serve answers on the listener until ctx ends, and then returns nil. It always closes the listener.
func Serve(ctx context.Context, listener net.Listener, js jetstream.JetStream, config Config) error {
	handler, err := NewHandler(js, config)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	limits := cmp.Or(config.limits, defaultLimits())
	logger := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	httpServer := &http.Server{
		Handler:        handler,
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    limits.readTimeout,
		WriteTimeout:   limits.queryTimeout + limits.writeTimeout,
		IdleTimeout:    2 * time.Minute,
	}
	defer httpServer.Close()
	cancelClose := context.AfterFunc(ctx, func() { httpServer.Close() })
	defer cancelClose()
	if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve HTTP: %w", err)
	}
	return nil
}
