package httpapi

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/page"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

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

func (s *server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	described := humago.New(mux, describe())
	described.UseMiddleware(markAsOurs)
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
	if !s.NoPage {
		mux.Handle("GET /{$}", page.Handler())
		mux.Handle("GET /assets/", page.Handler())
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
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(append(data, '\n'))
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
