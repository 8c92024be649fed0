// Package httpapi serves a log over HTTP: its views as JSON, their changes as server-sent events,
// and its health. It keeps nothing about a reader, so any server of a log can go on where another left off.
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
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api"
)

// Config is the settings of a server.
type Config struct {
	// Token is what requests must bear. It must not be empty.
	Token string
	// Hosts and Origins are accepted besides the server's own, as [ParseHost] and [ParseOrigin] give them.
	Hosts, Origins []string
	// MonitorOnly leaves out every route but health and metrics.
	MonitorOnly bool
	// Page, if not nil, serves / and /assets/. Those need no token, so they must hold no data.
	Page http.Handler
	// UntilDenied, if not nil, gives a stop request a context that ends if NATS denies it.
	UntilDenied func(context.Context) (_ context.Context, release func())
	Logger      *slog.Logger

	// limits is defaultLimits if it is zero. Only tests set it.
	limits limits
}

// limits bounds what one client can cost.
type limits struct {
	// read is the time for a request to arrive, and answer for the log to answer it.
	read, answer time.Duration
	// write is how long a reader may leave a reply, or one event of a stream, untaken.
	write time.Duration
	// keepAlive is the longest that a stream is silent.
	keepAlive time.Duration
	// streams is how many may be open at once.
	streams int64
}

// defaultLimits returns the limits that docs/http.md states.
func defaultLimits() limits {
	return limits{read: 10 * time.Second, answer: 20 * time.Second, write: 30 * time.Second, keepAlive: 10 * time.Second, streams: 4096}
}

const (
	maxHeaderBytes = 32 << 10
	maxBodyBytes   = 4 << 10
)

type server struct {
	Config
	js     jetstream.JetStream
	client *api.Client
	spent  spentTickets
	// streams counts those that are open, and cutOff the readers that were too slow.
	streams, cutOff atomic.Int64
}

// Serve answers on the listener until ctx ends, and closes it.
func Serve(ctx context.Context, listener net.Listener, js jetstream.JetStream, config Config) error {
	config.limits = cmp.Or(config.limits, defaultLimits())
	s := &server{Config: config, js: js, client: api.New(js), spent: spentTickets{at: map[string]time.Time{}}}
	web := &http.Server{
		Handler:        s.guard(s.routes()),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ErrorLog:       slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    s.limits.read,
		WriteTimeout:   s.limits.answer + s.limits.write,
		IdleTimeout:    2 * time.Minute,
	}
	defer web.Close()
	defer context.AfterFunc(ctx, func() { web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve HTTP: %w", err)
	}
	return nil
}

func (s *server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	described := humago.New(mux, describe())
	s.addMonitoring(described)
	if s.MonitorOnly {
		return mux
	}
	s.addTasks(described)
	s.addEvents(described)
	s.addWatch(described)
	s.addRuns(described)
	mux.HandleFunc("POST "+loginPath, s.login)
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, "application/json", described.OpenAPI())
	})
	if s.Page != nil {
		mux.Handle("GET /{$}", s.Page)
		mux.Handle("GET /assets/", s.Page)
	}
	return mux
}

func describe() huma.Config {
	config := huma.DefaultConfig("tasklog", "1")
	config.Info.Description = "What coding agents run in the background. A field that is unknown is absent, and fields may be added."
	// The library's own pages load scripts from elsewhere, and its hook adds a field to every view.
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.RejectUnknownQueryParameters, config.AllowAdditionalPropertiesByDefault = true, true
	format := huma.Format{Marshal: encode}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	return config
}

// encode writes one line of JSON.
func encode(w io.Writer, value any) error {
	err := json.MarshalWrite(w, value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

func reply[T any](w http.ResponseWriter, status int, contentType string, value T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = encode(w, value) // the client has gone
}

type body[T any] struct{ Body T }

// handle adds a route that answers with JSON, within the time limit.
func handle[In, Out any](s *server, described huma.API, operation huma.Operation, answer func(context.Context, *In) (Out, error)) {
	operation.Method = cmp.Or(operation.Method, http.MethodGet)
	huma.Register(described, operation, func(ctx context.Context, in *In) (*body[Out], error) {
		ctx, cancel := context.WithTimeoutCause(ctx, s.limits.answer, errLate)
		defer cancel()
		out, err := answer(ctx, in)
		if err != nil {
			return nil, problemOf(cmp.Or(context.Cause(ctx), err))
		}
		return &body[Out]{out}, nil
	})
}
