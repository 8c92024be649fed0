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

// statusTimeout is within the time that probes and scrapers usually allow.
const statusTimeout = 4 * time.Second

type health struct {
	Status string `json:"status" enum:"ok"`
}

func (s *server) addMonitoring(described huma.API) {
	handle(s, described, huma.Operation{
		OperationID: "getHealth", Path: "/healthz", Summary: "Say whether this server can do its work",
		Security: []map[string][]string{{}},
	}, s.health)

	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	huma.Register(described, huma.Operation{
		OperationID: "getMetrics", Method: http.MethodGet, Path: "/metrics", Summary: "Get metrics",
		Responses: map[string]*huma.Response{"200": {Description: "Prometheus's text format.", Content: map[string]*huma.MediaType{"text/plain": {}}}},
	}, func(context.Context, *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(exchange huma.Context) {
			r, w := humago.Unwrap(exchange)
			metrics.ServeHTTP(w, r)
		}}, nil
	})
}

// health needs no token, so its errors say nothing of the log. A projector is healthy without a
// query service, which may be waiting for it to start.
func (s *server) health(ctx context.Context, _ *struct{}) (health, error) {
	if !s.js.Conn().IsConnected() {
		return health{}, errors.New("there is no connection to NATS")
	}
	status, err := s.status(ctx)
	switch {
	case status.Unwritable != "":
		return health{}, errors.New("the log cannot be written; see `tasklog status`")
	case !s.MonitorOnly && (err != nil || status.Generation == 0):
		return health{}, errors.New("there are no views to read; see `tasklog status`")
	}
	return health{"ok"}, nil
}

func (s *server) status(ctx context.Context) (tasklog.Health, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return protocol.Status.CallOnce(ctx, s.js.Conn(), protocol.StatusRequest{})
}

// collector asks for the log's figures at each scrape.
type collector struct{ *server }

// Describe names no metric, because which there are depends on the answer.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tasklog_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value float64) { emit(prometheus.GaugeValue, name, help, value, nil) }
	truth := map[bool]float64{true: 1}

	gauge("http_streams", "Watches that are open on this server.", float64(c.streams.Load()))
	emit(prometheus.CounterValue, "http_streams_cut_off_total", "Watches that this server ended because their reader took nothing.", float64(c.cutOff.Load()), nil)
	status, err := c.status(context.Background())
	gauge("up", "Whether a query service gave the log's figures.", truth[err == nil])
	if err != nil {
		return
	}
	gauge("events", "Events that recorders stored, less those pruned.", float64(status.Events))
	emit(prometheus.CounterValue, "log_messages_total", "Messages ever written to the log.", float64(status.LastSeq), nil)
	gauge("lag", "Messages of the log that the views do not hold yet.", float64(status.Lag))
	gauge("unreadable_frames", "Frames that were broken, or that the fold could not read.", float64(status.Unreadable))
	gauge("runs", "Runs in the log.", float64(status.Runs))
	gauge("sessions", "Sessions in the log.", float64(status.Sessions))
	gauge("generation", "The number of the views that serve.", float64(status.Generation))
	gauge("projector_up", "Whether a projector is active and not retrying after an error.", truth[status.Projector != nil && status.Projector.Trouble == ""])
	gauge("log_damaged", "Whether the log has lost events, and `tasklog repair` has not been run since.", truth[status.Damage != ""])
	gauge("log_writable", "Whether the log takes frames.", truth[status.Unwritable == ""])
	gauge("warnings", "Warnings that `tasklog status` prints.", float64(len(status.Warnings)))
	for state, n := range status.Tasks {
		emit(prometheus.GaugeValue, "tasks", "Tasks by status, hidden ones too.", float64(n), prometheus.Labels{"status": string(state)})
	}
	for store, n := range map[string]uint64{"log": status.LogBytes, "views": status.ViewsBytes} {
		emit(prometheus.GaugeValue, "store_bytes", "The size of a store.", float64(n), prometheus.Labels{"store": store})
	}
}
