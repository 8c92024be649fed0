package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrUnfit means that the server lacks something that tasklog needs, so retrying is no use.
var ErrUnfit = errors.New("the NATS server cannot hold a tasklog")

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
