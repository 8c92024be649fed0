package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

const (
	// statusStepTimeout limits the request to the projector, and the measuring of the store.
	statusStepTimeout = 4 * time.Second
	// maxReplicaLag is more writes than a replica that keeps up is ever behind.
	maxReplicaLag = 100
)

// StatusUnserved returns what the streams and the projector can tell when no service answers. It does not
// count runs, sessions or tasks, and an event that is stored in several messages counts as several events.
func StatusUnserved(ctx context.Context, js jetstream.JetStream) (tasklog.Health, error) {
	if err := stream.CheckServer(ctx, js); err != nil {
		return tasklog.Health{}, fmt.Errorf("ask JetStream (a cluster needs most of its servers): %w", err)
	}
	s := newService(js, Config{})
	s.skipLimitProbe = true
	health, err := s.status(ctx, protocol.StatusRequest{})
	health.Unserved = true
	health.Warnings = slices.Insert(health.Warnings, 0, "no API is running, so tasks cannot be read; start one with `tasklog serve`")
	return health, err
}

// status reports the health of the projector, the views, the log and the store. It fails only if the log's
// stream cannot be asked. Any other trouble becomes a warning, or leaves a field empty.
func (s *service) status(ctx context.Context, request protocol.StatusRequest) (tasklog.Health, error) {
	var health tasklog.Health
	s.addProjectorHealth(ctx, &health, request)
	idx, _ := s.currentIndex()
	checkpoint := s.addViewsHealth(ctx, &health, idx)

	info, err := s.log.Info(ctx)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		warnf(&health, "there is no log yet; a projector creates it")
	case err != nil:
		return health, err
	default:
		addLogHealth(&health, info, checkpoint)
		s.warnOfFewReplicas(&health, info)
		if idx == nil {
			// With no index to count events, they are estimated from the log's messages.
			health.Events = subtractOrZero(info.State.Msgs, checkpoint.Totals.Service+checkpoint.Totals.Foreign)
		}
		s.addDiskHealth(ctx, &health, info)
	}
	health.Now = time.Now().UTC()
	return health, nil
}

func (s *service) figures(_ context.Context, request protocol.MetricsRequest) (protocol.Figures, error) {
	idx, _ := s.currentIndex()
	if idx == nil {
		return protocol.Figures{}, errNoViews
	}
	return idx.Figures(request, time.Now())
}

func warnf(health *tasklog.Health, format string, args ...any) {
	health.Warnings = append(health.Warnings, fmt.Sprintf(format, args...))
}

// addProjectorHealth also lets the views catch up, if the request asks for that and a projector is running.
func (s *service) addProjectorHealth(ctx context.Context, health *tasklog.Health, request protocol.StatusRequest) {
	projector, err := s.askProjector(ctx)
	if err == nil && request.Wait {
		_, _, _ = s.awaitCaughtUp(ctx) // the rest of the status shows whatever is wrong
		projector, err = s.askProjector(ctx)
	}
	if err != nil {
		warnf(health, "no projector is running, so views do not change and recorders spool; start one with `tasklog serve`")
		return
	}
	health.Projector = &projector
	if projector.Trouble != "" {
		warnf(health, "the projector is retrying after an error: %s", projector.Trouble)
	}
}

func (s *service) askProjector(ctx context.Context) (tasklog.ProjectorState, error) {
	ctx, cancel := context.WithTimeout(ctx, statusStepTimeout)
	defer cancel()
	return protocol.Projector.CallHedged(ctx, s.js.Conn(), struct{}{})
}

// addViewsHealth describes the index's generation or, if idx is nil, the serving one. It returns that
// generation's checkpoint. If that cannot be read, it is zero, and all of the log counts as lag.
func (s *service) addViewsHealth(ctx context.Context, health *tasklog.Health, idx *index.Index) views.Checkpoint {
	var generation views.Generation
	var checkpoint views.Checkpoint
	if idx != nil {
		idx.FillHealth(health)
		generation = idx.Generation
		checkpoint, _ = idx.Checkpoint()
	} else {
		generation, _, _ = views.Serving.Get(ctx, s.control)
		if generation.Name != "" {
			checkpoint, _ = views.Open(s.js, generation.Name).Checkpoint(ctx)
			health.Generation = generation.Number
			health.ServiceEvents = checkpoint.Totals.Service
		}
	}

	if generation.Name != "" {
		if info, err := views.Open(s.js, generation.Name).Info(ctx); err == nil {
			health.ViewsBytes = info.State.Bytes
		}
	}
	health.Rebuilt = generation.Reason
	if damage := checkpoint.Damage; damage != nil {
		health.Damage = damage.Cause
		warnf(health, "DAMAGE to the log was found at %s: %s. The views show what it still holds; "+
			"`tasklog repair` says which runs lost what", damage.FoundAt.Format(time.RFC3339), damage.Cause)
	}
	return checkpoint
}

func addLogHealth(health *tasklog.Health, log *jetstream.StreamInfo, checkpoint views.Checkpoint) {
	health.LastSeq = log.State.LastSeq
	health.LogBytes = log.State.Bytes
	health.Replicas = log.Config.Replicas
	health.Lag = subtractOrZero(health.LastSeq, checkpoint.Reached())
	warnOfUnsafeConfig(health, &log.Config)
	if stream.IsClustered(log.Cluster) {
		warnOfWeakReplicas(health, log)
	}
}

// warnOfUnsafeConfig warns of each setting with which the log's stream could lose acknowledged events.
func warnOfUnsafeConfig(health *tasklog.Health, config *jetstream.StreamConfig) {
	if config.Storage == jetstream.MemoryStorage {
		warnf(health, "the log is kept in memory, and is lost when its servers stop")
	}
	hasLimit := config.MaxAge > 0 || config.MaxMsgs > 0 || config.MaxBytes > 0 || config.MaxMsgsPerSubject > 0
	if hasLimit {
		warnf(health, "the log's stream has a limit of age or size, at which NATS drops or refuses events")
	}
	if config.Compression != jetstream.NoCompression {
		warnf(health, "the log is compressed, with which NATS can lose a whole block; a projector turns that off when it starts")
	}
}

// warnOfFewReplicas warns of a log that would not survive the loss of a server, unless it is meant to have only one.
func (s *service) warnOfFewReplicas(health *tasklog.Health, log *jetstream.StreamInfo) {
	const advice = "`tasklog serve --single-replica` says that one is intended"
	replicas := log.Config.Replicas
	isIntended := replicas == 1 && (s.SingleReplica || s.Local != nil || s.js.Conn().ConnectedServerName() == stream.PrivateServer)
	switch {
	case replicas >= 3 || isIntended:
	case !stream.IsClustered(log.Cluster):
		warnf(health, "the log has 1 replica, so its durability rests on one server; "+
			"make sure that the server has `sync_interval: always`, which tasklog cannot check; "+advice)
	case replicas == 1:
		warnf(health, "the log has 1 of the 3 replicas that it needs to survive the loss of a server; "+advice)
	default:
		warnf(health, "the log has %d of the 3 replicas that it needs to survive the loss of a server", replicas)
	}
}

// warnOfWeakReplicas warns of each replica of a clustered log that is offline or far behind.
func warnOfWeakReplicas(health *tasklog.Health, log *jetstream.StreamInfo) {
	// Only a leader knows whether a replica is reachable.
	hasLeader := log.Cluster.Leader != ""
	for _, replica := range log.Cluster.Replicas {
		isOffline := replica.Offline || (hasLeader && !stream.IsReachable(replica))
		isFarBehind := !replica.Current && replica.Lag > maxReplicaLag
		switch {
		case isOffline:
			warnf(health, "the log's replica on server %q is offline", replica.Name)
		case isFarBehind:
			warnf(health, "the log's replica on server %q is %d writes behind; "+
				"if that does not shrink, stop the server, empty its store and start it again", replica.Name, replica.Lag)
		}
	}
}
