package api

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/service"
)

// ServeConfig is the settings of [Serve]. The zero ServeConfig is ready to use.
type ServeConfig struct {
	// Logger is told of errors that are retried.
	Logger *slog.Logger
}

// Serve answers the queries of clients until ctx ends, as `tasklog serve` does. It is for a host
// program that embeds the projector too. Any number may run on one log.
func Serve(ctx context.Context, js jetstream.JetStream, config ServeConfig) error {
	return service.Run(ctx, js, service.Config{Logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler))})
}
