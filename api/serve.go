package api

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/service"
)

// Serve answers the queries of clients until ctx ends, as `tasklog serve` does. It is for a host
// program that embeds the projector too. Any number may run on one log.
// The logger may be nil.
func Serve(ctx context.Context, js jetstream.JetStream, logger *slog.Logger) error {
	return service.Run(ctx, js, service.Config{Logger: cmp.Or(logger, slog.New(slog.DiscardHandler))})
}
