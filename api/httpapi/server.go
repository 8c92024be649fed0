package httpapi

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/page"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// limits bounds what one client can cost.
type limits struct {
	// readTimeout is how long a request may take to arrive.
	readTimeout time.Duration
	// queryTimeout is how long the query service may take to answer.
	queryTimeout time.Duration
	// writeTimeout is how long a client may leave a reply, or one event of a stream, unread.
	writeTimeout time.Duration
	// keepAlive is the longest that a stream is silent.
	keepAlive time.Duration
	// maxStreams is how many streams may be open at once.
	maxStreams int64
	// postTimeout is how long posted frames may take to arrive, and then how long to be stored.
	postTimeout time.Duration
	// maxPostingBytes is the total size of the posts that may be being stored at once.
	maxPostingBytes int64
}

// defaultLimits returns the limits that docs/http.md states.
func defaultLimits() limits {
	return limits{
		readTimeout:     10 * time.Second,
		queryTimeout:    20 * time.Second,
		writeTimeout:    30 * time.Second,
		keepAlive:       10 * time.Second,
		maxStreams:      4096,
		postTimeout:     time.Minute,
		maxPostingBytes: 8 * maxPostBytes,
	}
}

const (
	maxHeaderBytes = 32 << 10
	maxBodyBytes   = 4 << 10
)

type server struct {
	Config
	js          jetstream.JetStream
	client      *api.Client
	usedTickets usedTickets
	openStreams atomic.Int64
	// posting holds the size of each post that is being stored.
	posting *semaphore.Weighted
	// cutOffStreams counts the streams that were ended because their reader was too slow.
	cutOffStreams atomic.Int64
}

// These are the patterns of the routes that the OpenAPI document leaves out.
const (
	loginPattern   = "POST /login"
	openAPIPattern = "GET /openapi.json"
	pagePattern    = "GET /{$}"
	assetsPattern  = "GET /assets/"
)

// routes returns the routes without their guard. Those of the API are registered through the library huma,
// which parses their parameters and derives the OpenAPI document from their Go types. The document names
// each schema after its type, so renaming the type of a reply changes the document.
func (s *server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	router := humago.New(mux, humaConfig())
	router.UseMiddleware(markOwnRoute)
	s.addMonitoringRoutes(router)
	if s.MonitorOnly {
		return mux
	}
	s.addTaskRoutes(router)
	s.addEventsRoute(router)
	s.addOutputRoute(router)
	s.addWatchRoute(router)
	s.addStatsRoute(router)
	s.addEndingsRoute(router)
	s.addSourcesRoute(router)
	s.addRunRoutes(router)
	s.addFramesRoute(mux, router)
	listEnums(router.OpenAPI())
	mux.HandleFunc(loginPattern, s.login)
	mux.HandleFunc(openAPIPattern, func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, "application/json", router.OpenAPI())
	})
	if !s.NoPage {
		mux.Handle(pagePattern, page.Handler())
		mux.Handle(assetsPattern, page.Handler())
	}
	return mux
}

func humaConfig() huma.Config {
	config := huma.DefaultConfig("tasklog", "1")
	config.Info.Description = "What coding agents run in the background. A field that is unknown is absent, and fields may be added."
	// The library's own routes are turned off, because its pages load scripts from other sites.
	config.OpenAPIPath = ""
	config.DocsPath = ""
	config.SchemasPath = ""
	// Its default hook would add a field to every view.
	config.CreateHooks = nil
	config.RejectUnknownQueryParameters = true
	config.AllowAdditionalPropertiesByDefault = true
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

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, value T) {
	body := append(codec.MustMarshal(value), '\n')
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body))) // The reply is then whole once it is flushed.
	w.WriteHeader(status)
	_, _ = w.Write(body) // a write fails only if the client has gone
}

// response is the form in which huma takes the body of a reply.
type response[T any] struct{ Body T }

// addJSONRoute adds a route that answers with the handler's result as JSON, or with its error as a problem.
// The handler has until the query timeout. The operation's method is GET unless it names another.
func addJSONRoute[In, Out any](s *server, router huma.API, operation huma.Operation, handler func(context.Context, *In) (Out, error)) {
	operation.Method = cmp.Or(operation.Method, http.MethodGet)
	huma.Register(router, operation, func(ctx context.Context, in *In) (*response[Out], error) {
		ctx, cancel := context.WithTimeoutCause(ctx, s.limits.queryTimeout, errQueryTimeout)
		defer cancel()
		out, err := handler(ctx, in)
		if err != nil {
			// If the context has ended, its cause says more than the error that followed from it.
			return nil, problemOf(cmp.Or(context.Cause(ctx), err))
		}
		return &response[Out]{Body: out}, nil
	})
}
