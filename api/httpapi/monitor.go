package httpapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

const healthPath = "/healthz"

// statusTimeout is shorter than the time that probes and scrapers usually allow.
const statusTimeout = 4 * time.Second

// health is the reply of a health check that passes.
type health struct {
	Status string `json:"status" enum:"ok"`
}

func (s *server) addMonitoringRoutes(router huma.API) {
	addJSONRoute(s, router, huma.Operation{
		OperationID: "getHealth",
		Path:        healthPath,
		Summary:     "Say whether this server can do its work",
		Security:    []map[string][]string{{}}, // an empty requirement means that no credential is needed
	}, s.checkHealth)

	registry := prometheus.NewRegistry()
	registry.MustRegister(
		logCollector{server: s},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	huma.Register(router, huma.Operation{
		OperationID: "getMetrics",
		Method:      http.MethodGet,
		Path:        "/metrics",
		Summary:     "Get metrics",
		Responses: map[string]*huma.Response{"200": {
			Description: "Prometheus's text format.",
			Content:     map[string]*huma.MediaType{"text/plain": {}},
		}},
	}, func(context.Context, *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			metrics.ServeHTTP(w, r)
		}}, nil
	})
}

// checkHealth needs no token, so its errors give no details of the log.
//
// With MonitorOnly the check does not require views. That setting is for a process that runs only a
// projector, and the query service may be waiting for that projector to start.
func (s *server) checkHealth(ctx context.Context, _ *struct{}) (health, error) {
	if !s.js.Conn().IsConnected() {
		return health{}, errors.New("there is no connection to NATS")
	}
	status, err := s.fetchStatus(ctx)
	if status.Unwritable != "" {
		return health{}, errors.New("the log cannot be written; see `tasklog status`")
	}
	hasViews := err == nil && status.Generation != 0
	if !hasViews && !s.MonitorOnly {
		return health{}, errors.New("there are no views to read; see `tasklog status`")
	}
	return health{Status: "ok"}, nil
}

func (s *server) fetchStatus(ctx context.Context) (tasklog.Health, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return protocol.Status.CallOnce(ctx, s.js.Conn(), protocol.StatusRequest{})
}

func (s *server) fetchFigures(ctx context.Context) (protocol.Figures, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return protocol.Metrics.CallOnce(ctx, s.js.Conn(), protocol.MetricsRequest{StalledAfterMS: s.StalledAfter.Milliseconds()})
}

// logCollector is a [prometheus.Collector] that asks the query service for the log's status at each scrape.
type logCollector struct{ server *server }

// Describe names no metric, because the set of metrics depends on whether a service answers.
func (logCollector) Describe(chan<- *prometheus.Desc) {}

// Collect sends this server's own metrics and, if a service answers, those of the log.
func (c logCollector) Collect(out chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		desc := prometheus.NewDesc("tasklog_"+name, help, nil, labels)
		out <- prometheus.MustNewConstMetric(desc, kind, value)
	}
	gauge := func(name, help string, value float64) { send(prometheus.GaugeValue, name, help, value, nil) }
	counter := func(name, help string, value float64) { send(prometheus.CounterValue, name, help, value, nil) }

	gauge("http_streams", "Watches that are open on this server.", float64(c.server.openStreams.Load()))
	counter("http_streams_cut_off_total", "Watches that this server ended because their reader took nothing.", float64(c.server.cutOffStreams.Load()))
	status, err := c.server.fetchStatus(context.Background())
	gauge("up", "Whether a query service gave the log's figures.", oneIf(err == nil))
	if err != nil {
		return
	}

	if c.server.Warnings != nil {
		status.Warnings = append(status.Warnings, c.server.Warnings()...)
	}
	isProjectorUp := status.Projector != nil && status.Projector.Trouble == ""
	gauge("events", "Events that recorders stored, less those pruned.", float64(status.Events))
	counter("log_messages_total", "Messages ever written to the log.", float64(status.LastSeq))
	gauge("lag", "Messages of the log that the views do not hold yet.", float64(status.Lag))
	gauge("unreadable_frames", "Frames that were broken, or that the fold could not read.", float64(status.Unreadable))
	gauge("not_understood_frames", "Frames about tasks that this release does not understand.", float64(status.NotUnderstood))
	gauge("runs", "Runs in the log.", float64(status.Runs))
	gauge("sessions", "Sessions in the log.", float64(status.Sessions))
	gauge("sources", "Sources that have a task or a run in the log.", float64(status.Sources))
	gauge("generation", "The number of the views that serve.", float64(status.Generation))
	gauge("projector_up", "Whether a projector is active and not retrying after an error.", oneIf(isProjectorUp))
	gauge("log_damaged", "Whether the log has lost events, and `tasklog repair` has not been run since.", oneIf(status.Damage != ""))
	gauge("log_writable", "Whether the log takes frames.", oneIf(status.Unwritable == ""))
	gauge("warnings", "Warnings that `tasklog status` prints.", float64(len(status.Warnings)))
	for taskStatus, count := range status.Tasks {
		send(prometheus.GaugeValue, "tasks", "Tasks by status, hidden ones too.", float64(count), prometheus.Labels{"status": string(taskStatus)})
	}
	for store, size := range map[string]uint64{"log": status.LogBytes, "views": status.ViewsBytes} {
		send(prometheus.GaugeValue, "store_bytes", "The size of a store.", float64(size), prometheus.Labels{"store": store})
	}

	figures, err := c.server.fetchFigures(context.Background())
	if err != nil {
		return // There are no views, or the service is of the first release. An absent metric says so, and 0 would not.
	}
	gauge("stalled_tasks", "Running agents and workflows that have been silent for too long.", float64(figures.StalledTasks))
	gauge("waiting_tasks", "Background tasks that wait for a person.", float64(figures.WaitingTasks))
	gauge("lost_runs", "Runs whose recorder fell silent before it closed them.", float64(figures.LostRuns))
	gauge("gaps", "Places in runs where frames are known to be missing.", float64(figures.Gaps))
	for _, source := range figures.Sources {
		for ending, count := range source.Endings {
			labels := prometheus.Labels{"source": string(source.Name), "status": string(ending)}
			send(prometheus.GaugeValue, "endings", "Settled lives of background tasks, less those pruned.", float64(count), labels)
		}
		spent := source.Spent
		for kind, tokens := range map[string]int64{
			"input": spent.Input, "output": spent.Output, "cache_read": spent.CacheRead, "cache_write": spent.CacheWrite,
		} {
			labels := prometheus.Labels{"source": string(source.Name), "type": kind}
			send(prometheus.GaugeValue, "spent_tokens", "Tokens that tasks spent, less those pruned.", float64(tokens), labels)
		}
	}
}

// oneIf returns a condition as the value of a gauge.
func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
