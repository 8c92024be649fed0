package api

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api/internal/server"
)

// ServeConfig is the settings of [Serve]. The zero ServeConfig is ready to use.
type ServeConfig struct {
	// Logger receives the errors that are retried.
	Logger *slog.Logger
	// Snapshot, if not empty, is a file in an existing folder. The service keeps its index there, so that its next
	// start need not read every view. The file has words of tasks, and is removed when the service learns of a prune.
	Snapshot string
	// Local is for a program that also embeds the NATS server. It may be nil.
	Local *LocalStore
	// SingleReplica says that the log is meant to have one replica, so that its status does not warn of that.
	SingleReplica bool
}

// LocalStore is what only the program that runs the NATS server knows. Every field is optional.
type LocalStore struct {
	// Dir is the folder whose size is reported as the store's.
	Dir string
	// Space returns the free bytes on the store's disk, and how many of those recorders must leave unused.
	// If it is set, recording stops short of that limit rather than of the server's.
	Space func() (free, reserved uint64)
	// WriteError returns the failure after which the server takes no writes, or nil.
	WriteError func() error
}

// Serve answers the queries of clients until ctx ends, as `tasklog serve` does. It is for a host
// program that embeds the projector too. Any number may run on one log.
func Serve(ctx context.Context, js jetstream.JetStream, config ServeConfig) error {
	return server.Run(ctx, js, server.Config{
		Logger:        cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		Snapshot:      config.Snapshot,
		Local:         (*server.LocalStore)(config.Local),
		SingleReplica: config.SingleReplica,
	})
}
