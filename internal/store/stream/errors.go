package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrConflict means that the guard of a write did not hold, and nothing was stored.
	ErrConflict = errors.New("another writer came first")
	// ErrNoRoom means that the disk is full, or that a storage limit has been reached.
	ErrNoRoom = errors.New("the log has no room")
	// ErrUnsupportedServer means that the server lacks something that tasklog needs, so retrying is no use.
	ErrUnsupportedServer = errors.New("the NATS server cannot hold a tasklog")

	// errDisconnected is the cause with which [WhileConnected] ends a context.
	errDisconnected = errors.New("lost the connection to NATS")
)

// These are the server's error codes that tasklog acts on.
const (
	codeAccountResources    = 10002
	codeServerResources     = 10023
	codeTooManyStreams      = 10027
	codeStorageResources    = 10047
	codeWrongSequence       = 10071
	codeReplicasAlone       = 10074
	codeStoreFailed         = 10077
	codeMaxBytesRequired    = 10113
	codeWrongSequenceStaged = 10164 // sent while a guarded write is still being replicated
	codeBatchIncomplete     = 10176
	codeBatchTooLarge       = 10199
	codeTooManyBatches      = 10210
)

// isAPIError reports whether err is a refusal by the server, rather than a failure to get an answer.
func isAPIError(err error) bool {
	_, ok := errors.AsType[*jetstream.APIError](err)
	return ok
}

// hasCode reports whether err is a server's refusal with one of the codes.
func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

// trailingNumber returns the number at the end of a refusal's text, such as a limit or a sequence, or 0.
func trailingNumber(err error) uint64 {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return 0
	}
	text := refusal.Description
	lastWord := text[strings.LastIndexByte(text, ' ')+1:]
	number, _ := strconv.ParseUint(lastWord, 10, 64)
	return number
}

// Explain rewords an error of the server or of the client library so that it names its cause, and matches
// [ErrConflict], [ErrNoRoom] or [ErrUnsupportedServer] where one applies. It returns other errors, and nil, unchanged.
func Explain(err error) error {
	switch {
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		return errDisconnected
	case hasCode(err, codeWrongSequence, codeWrongSequenceStaged):
		return fmt.Errorf("%w: %w", ErrConflict, err)
	case hasCode(err, codeAccountResources):
		return fmt.Errorf("%w: the NATS account is at its storage limit: %w", ErrNoRoom, err)
	case hasCode(err, codeServerResources, codeStorageResources):
		return fmt.Errorf("%w: the NATS server is at its `max_file_store`: %w", ErrNoRoom, err)
	case hasCode(err, codeStoreFailed) && strings.Contains(err.Error(), "no space left"):
		return fmt.Errorf("%w: the disk is full: %w", ErrNoRoom, err)
	case hasCode(err, codeStoreFailed) && strings.Contains(err.Error(), "maximum"):
		return fmt.Errorf("%w: the stream is at a limit of its own: %w", ErrNoRoom, err)
	case hasCode(err, codeBatchIncomplete):
		return fmt.Errorf("the server gave up a batch, as it does at a storage limit or on a full disk: %w", err)
	case hasCode(err, codeMaxBytesRequired):
		return fmt.Errorf("%w: its account has `max_bytes_required`, and tasklog's streams have no limit of size; "+
			"turn that off, and limit the account with `max_file`: %w", ErrUnsupportedServer, err)
	case hasCode(err, codeTooManyStreams):
		return fmt.Errorf("%w: its account is at `max_streams`, and tasklog needs four: %w", ErrUnsupportedServer, err)
	}
	return err
}

// IsStoreFailure reports whether a write was refused because the server could not store it.
func IsStoreFailure(err error) bool {
	return errors.Is(err, ErrNoRoom) || hasCode(err, codeStoreFailed, codeBatchIncomplete)
}

// IsRefusedForNow reports whether a commit certainly stored nothing, and another attempt may succeed.
func IsRefusedForNow(err error) bool {
	return errors.Is(err, ErrConflict) || hasCode(err, codeBatchTooLarge, codeTooManyBatches)
}

// transientErrors lists the errors of an outage, a restart, an election or a race.
var transientErrors = []error{
	ErrConflict, ErrNoRoom, ErrIdle, ErrStalled, ErrNoLeader, errDisconnected, errSkipped,
	context.DeadlineExceeded, context.Canceled, io.EOF, io.ErrClosedPipe,
	nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, nats.ErrConnectionClosed,
	nats.ErrConnectionReconnecting, nats.ErrDisconnected, nats.ErrStaleConnection,
	jetstream.ErrNoStreamResponse, jetstream.ErrNoHeartbeat, jetstream.ErrMsgIteratorClosed,
	jetstream.ErrConsumerDeleted, jetstream.ErrConsumerLeadershipChanged, jetstream.ErrServerShutdown,
}

// IsTransient reports whether the same request may succeed later without anyone changing a setting.
// Any other error should be returned to the user, and not retried.
func IsTransient(err error) bool {
	if errors.Is(err, ErrUnsupportedServer) {
		return false
	}
	if slices.ContainsFunc(transientErrors, func(target error) bool { return errors.Is(err, target) }) {
		return true
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		// A server that is starting denies that it has a stream, so only a bad request is final.
		// A refused batch counts as a bad request too, but a later or smaller one may be accepted.
		batchRefused := hasCode(err, codeBatchIncomplete, codeBatchTooLarge, codeTooManyBatches)
		return refusal.Code != http.StatusBadRequest || batchRefused
	}
	_, isNetwork := errors.AsType[net.Error](err)
	return isNetwork
}
