package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

const (
	projectorTimeout = 4 * time.Second
	// maxReplicaLag is more writes than a follower that keeps up is ever behind.
	maxReplicaLag = 100
)

// StatusUnserved returns what the streams and the projector can tell when no service answers.
// Runs, sessions and tasks are not counted, and an event in parts counts as several.
func StatusUnserved(ctx context.Context, js jetstream.JetStream) (tasklog.Health, error) {
	if err := stream.CheckServer(ctx, js); err != nil {
		return tasklog.Health{}, fmt.Errorf("ask JetStream (a cluster needs most of its servers): %w", err)
	}
	s := &service{js: js, log: eventlog.Open(js), control: control.Open(js), unserved: true}
	health, err := s.status(ctx, protocol.StatusRequest{})
	health.Unserved = true
	health.Warnings = slices.Insert(health.Warnings, 0, "no API is running, so tasks cannot be read; start one with `tasklog serve`")
	return health, err
}

func (s *service) status(ctx context.Context, request protocol.StatusRequest) (health tasklog.Health, err error) {
	warn := func(format string, args ...any) {
		health.Warnings = append(health.Warnings, fmt.Sprintf(format, args...))
	}
	projector, err := s.askProjector(ctx)
	if err == nil && request.Wait {
		_, _, _ = s.caughtUp(ctx) // whatever is wrong shows below
		projector, err = s.askProjector(ctx)
	}
	switch {
	case err != nil:
		warn("no projector is running, so views do not change and recorders spool; start one with `tasklog serve`")
	case projector.Trouble != "":
		warn("the projector is retrying after an error: %s", projector.Trouble)
		fallthrough
	default:
		health.Projector = &projector
	}

	var checkpoint views.Checkpoint
	var generation views.Generation
	x, _ := s.current()
	if x != nil {
		x.FillHealth(&health)
		generation = x.Generation
		checkpoint, _ = x.Checkpoint()
	} else if generation, _, _ = views.Serving.Get(ctx, s.control); generation.Name != "" {
		// If these cannot be read, all of the log counts as lag.
		checkpoint, _ = views.Open(s.js, generation.Name).Checkpoint(ctx)
		health.Generation, health.ServiceEvents = generation.Number, checkpoint.Totals.Service
	}
	if generation.Name != "" {
		if info, err := views.Open(s.js, generation.Name).Info(ctx); err == nil {
			health.ViewsBytes = info.State.Bytes
		}
	}
	health.Rebuilt = generation.Reason
	if damage := checkpoint.Damage; damage != nil {
		health.Damage = damage.Cause
		warn("DAMAGE to the log was found at %s: %s. The views show what it still holds; "+
			"`tasklog repair` says which runs lost what", damage.FoundAt.Format(time.RFC3339), damage.Cause)
	}

	info, err := s.log.Info(ctx)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		warn("there is no log yet; a projector creates it")
	case err != nil:
		return health, err
	default:
		health.LastSeq, health.LogBytes, health.Replicas = info.State.LastSeq, info.State.Bytes, info.Config.Replicas
		health.Lag = health.LastSeq - min(health.LastSeq, checkpoint.Reached())
		health.Warnings = append(health.Warnings, weaknesses(info)...)
		if x == nil {
			health.Events = info.State.Msgs - min(info.State.Msgs, checkpoint.Totals.Service+checkpoint.Totals.Foreign)
		}
		s.addDiskUse(ctx, &health, info)
	}
	health.Now = time.Now().UTC()
	return health, nil
}

func (s *service) askProjector(ctx context.Context) (tasklog.ProjectorState, error) {
	ctx, cancel := context.WithTimeout(ctx, projectorTimeout)
	defer cancel()
	return protocol.Projector.CallHedged(ctx, s.js.Conn(), struct{}{})
}

// weaknesses lists the ways in which the log's stream could lose acknowledged events.
func weaknesses(info *jetstream.StreamInfo) (warnings []string) {
	config := &info.Config
	if config.Storage == jetstream.MemoryStorage {
		warnings = append(warnings, "the log is kept in memory, and is lost when its servers stop")
	}
	if config.MaxAge > 0 || config.MaxMsgs > 0 || config.MaxBytes > 0 || config.MaxMsgsPerSubject > 0 {
		warnings = append(warnings, "the log's stream has a limit of age or size, at which NATS drops or refuses events")
	}
	if config.Compression != jetstream.NoCompression {
		warnings = append(warnings, "the log is compressed, with which NATS can lose a whole block; a projector turns that off when it starts")
	}
	if info.Cluster == nil || info.Cluster.Name == "" {
		return warnings
	}
	if config.Replicas < 3 {
		warnings = append(warnings, fmt.Sprintf("the log has %d of the 3 replicas that it needs to survive the loss of a server", config.Replicas))
	}
	for _, replica := range info.Cluster.Replicas {
		if replica.Offline || info.Cluster.Leader != "" && !stream.IsReachable(replica) {
			warnings = append(warnings, fmt.Sprintf("the log's replica on server %q is offline", replica.Name))
		} else if !replica.Current && replica.Lag > maxReplicaLag {
			warnings = append(warnings, fmt.Sprintf("the log's replica on server %q is %d writes behind; "+
				"if that does not shrink, stop the server, empty its store and start it again", replica.Name, replica.Lag))
		}
	}
	return warnings
}
