package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/views"
)

const projectorTimeout = 2 * time.Second

func (s *service) status(ctx context.Context, request query.StatusRequest) (health query.Health, err error) {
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
		warn("no projector is running, so views do not change; start one with `tasklog serve`")
	case projector.Trouble != "":
		warn("the projector is retrying after an error: %s", projector.Trouble)
		fallthrough
	default:
		health.Projector = &projector
	}

	var checkpoint views.Checkpoint
	if x, _ := s.current(); x != nil {
		x.Count(&health)
		checkpoint, _ = x.Checkpoint()
		if info, err := views.Open(s.js, x.Generation.Name).Info(ctx); err == nil {
			health.ViewsBytes = info.State.Bytes
		}
		if g := x.Generation; g.Damage != "" {
			warn("DAMAGE was found at %s: %s. The views were rebuilt from what the log still holds; "+
				"`tasklog rebuild` clears this warning", g.BuiltAt.Format(time.RFC3339), g.Damage)
		}
	}
	if checkpoint.Lost > 0 {
		warn("%d messages are missing from the log and were not pruned", checkpoint.Lost)
	}

	info, err := s.log.Info(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		warn("there is no log yet; a projector creates it")
	} else if err != nil {
		return health, err
	} else {
		health.LastSeq, health.LogBytes, health.Replicas = info.State.LastSeq, info.State.Bytes, info.Config.Replicas
		health.Lag = health.LastSeq - min(health.LastSeq, checkpoint.Seq)
		health.Warnings = append(health.Warnings, weaknesses(info)...)
	}
	s.addDiskUse(ctx, &health)
	health.Now = time.Now().UTC()
	return health, nil
}

func (s *service) askProjector(ctx context.Context) (query.ProjectorState, error) {
	ctx, cancel := context.WithTimeout(ctx, projectorTimeout)
	defer cancel()
	return query.Projector.Once(ctx, s.js.Conn(), struct{}{})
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
	if info.Cluster == nil || info.Cluster.Name == "" {
		return warnings
	}
	if config.Replicas < 3 {
		warnings = append(warnings, fmt.Sprintf("the log has %d of the 3 replicas that it needs to survive the loss of a server", config.Replicas))
	}
	for _, replica := range info.Cluster.Replicas {
		if replica.Offline {
			warnings = append(warnings, fmt.Sprintf("the log's replica on server %q is offline", replica.Name))
		}
	}
	return warnings
}
