package stream

import (
	"context"
	"errors"
	"fmt"
	"sort"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The oldest server that has atomic batches.
const minMajor, minMinor = 2, 12

// CheckConn tells, without a request, whether the server is new enough.
func CheckConn(nc *nats.Conn) error {
	var major, minor int
	version := nc.ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && (major < minMajor || major == minMajor && minor < minMinor) {
		return fmt.Errorf("%w: it is version %s, and atomic batches need %d.%d or later", ErrUnfit, version, minMajor, minMinor)
	}
	return nil
}

// CheckServer tells whether the server is new enough and gives this account JetStream.
func CheckServer(ctx context.Context, js jetstream.JetStream) error {
	if err := CheckConn(js.Conn()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	_, err := js.AccountInfo(ctx)
	if !errors.Is(err, jetstream.ErrJetStreamNotEnabled) && !errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return Explain(err)
	}
	if domain := js.Options().Domain; domain != "" {
		return fmt.Errorf("%w: no JetStream answers in domain %q: %w", ErrUnfit, domain, err)
	}
	return fmt.Errorf("%w: JetStream is not enabled on it, or not for this account: %w", ErrUnfit, err)
}

// ServerLimit returns how many bytes a server that stands alone can store, less what streams have
// reserved, or 0 if that cannot be found out. guess is an earlier result, which is quick to confirm.
//
// A server does not tell an account its `max_file_store`. But it checks whether a new stream's size fits
// before it checks the rest of its settings, so requests that are bound to fail find the limit.
func ServerLimit(ctx context.Context, js jetstream.JetStream, guess uint64) uint64 {
	const largest = 1 << 50
	if js.Conn().ConnectedClusterName() != "" {
		return 0 // a cluster checks in another order
	}
	answered := true
	fits := func(size uint64) bool {
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "TASKLOG_PROBE", MaxBytes: int64(size), MaxAge: -1})
		_, refused := errors.AsType[*jetstream.APIError](err)
		answered = answered && refused
		return !hasCode(err, codeStorageResources)
	}
	if guess > 0 && fits(guess) && !fits(guess+1) && answered {
		return guess
	}
	if fits(largest) {
		return 0
	}
	limit := sort.Search(largest, func(size int) bool { return !answered || !fits(uint64(size)+1) })
	if !answered {
		return 0
	}
	return uint64(limit)
}
