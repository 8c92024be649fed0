package stream

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// PrivateServer is the name of the private daemon's server.
const PrivateServer = "tasklog-private-daemon"

// minMajor and minMinor are the oldest server version that has atomic batches.
const minMajor, minMinor = 2, 12

// CheckConn returns [ErrUnsupportedServer] if the connection's server is too old. It makes no request.
func CheckConn(nc *nats.Conn) error {
	version := nc.ConnectedServerVersion()
	if isTooOld(version) {
		return fmt.Errorf("%w: it is version %s, and atomic batches need %d.%d or later", ErrUnsupportedServer, version, minMajor, minMinor)
	}
	return nil
}

// isTooOld reports whether a server version is known to lack atomic batches. The version is empty while
// the connection is down.
func isTooOld(version string) bool {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return false
	}
	if major != minMajor {
		return major < minMajor
	}
	return minor < minMinor
}

// CheckServer returns [ErrUnsupportedServer] if the server is too old, or does not give this account JetStream.
func CheckServer(ctx context.Context, js jetstream.JetStream) error {
	if err := CheckConn(js.Conn()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	_, err := js.AccountInfo(ctx)
	disabled := errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
	if !disabled {
		return Explain(err)
	}
	if domain := js.Options().Domain; domain != "" {
		return fmt.Errorf("%w: no JetStream answers in domain %q: %w", ErrUnsupportedServer, domain, err)
	}
	return fmt.Errorf("%w: JetStream is not enabled on it, or not for this account: %w", ErrUnsupportedServer, err)
}

// ServerLimit returns how many bytes a standalone server can store, less what streams have reserved, or 0
// if that cannot be found out. guess is an earlier result, which is quick to confirm, or 0.
//
// A server does not tell an account its `max_file_store`. But it checks whether a new stream's size fits
// before it checks the stream's other settings, so a binary search with invalid requests finds the limit.
func ServerLimit(ctx context.Context, js jetstream.JetStream, guess uint64) uint64 {
	const largest = 1 << 50
	if js.Conn().ConnectedClusterName() != "" {
		return 0 // a cluster checks in another order
	}
	allAnswered := true
	fits := func(size uint64) bool {
		// The negative age makes the request invalid, so no stream is ever created.
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "TASKLOG_PROBE", MaxBytes: int64(size), MaxAge: -1})
		if !isAPIError(err) {
			allAnswered = false
		}
		return !hasCode(err, codeStorageResources)
	}

	guessIsLimit := guess > 0 && fits(guess) && !fits(guess+1)
	if guessIsLimit && allAnswered {
		return guess
	}
	if fits(largest) {
		return 0
	}
	limit := sort.Search(largest, func(size int) bool { return !allAnswered || !fits(uint64(size)+1) })
	if !allAnswered {
		return 0
	}
	return uint64(limit)
}

// APISubject returns the subject of a method of JetStream's API, such as "STREAM.INFO.NAME", in the domain of js.
func APISubject(js jetstream.JetStream, method string) string {
	options := js.Options()
	switch {
	case options.Domain != "":
		return "$JS." + options.Domain + ".API." + method
	case options.APIPrefix != "":
		return strings.TrimSuffix(options.APIPrefix, ".") + "." + method
	}
	return jetstream.DefaultAPIPrefix + method
}
