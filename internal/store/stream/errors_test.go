package stream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func refusal(status int, code jetstream.ErrorCode, description string) error {
	return &jetstream.APIError{Code: status, ErrorCode: code, Description: description}
}

func TestErrorsAreExplainedAndClassified(t *testing.T) {
	tests := []struct {
		name string
		err  error
		// kind is the error of this package that the explanation matches, if any.
		kind         error
		says         string
		transient    bool
		storeFailure bool
	}{
		{name: "failed guard", err: refusal(400, codeWrongSequence, "wrong last sequence: 7"), kind: ErrConflict, transient: true},
		{name: "guard during replication", err: refusal(400, codeWrongSequenceStaged, ""), kind: ErrConflict, transient: true},
		{name: "account limit", err: refusal(400, codeAccountResources, ""), kind: ErrNoRoom, says: "account", transient: true, storeFailure: true},
		{name: "server limit", err: refusal(503, codeServerResources, ""), kind: ErrNoRoom, says: "max_file_store", transient: true, storeFailure: true},
		{name: "storage limit", err: refusal(500, codeStorageResources, ""), kind: ErrNoRoom, says: "max_file_store", transient: true, storeFailure: true},
		{name: "full disk", err: refusal(503, codeStoreFailed, "no space left on device"), kind: ErrNoRoom, says: "disk is full", transient: true, storeFailure: true},
		{name: "stream limit", err: refusal(503, codeStoreFailed, "maximum bytes exceeded"), kind: ErrNoRoom, says: "limit of its own", transient: true, storeFailure: true},
		{name: "other store failure", err: refusal(503, codeStoreFailed, "input/output error"), transient: true, storeFailure: true},
		{name: "abandoned batch", err: refusal(400, codeBatchIncomplete, ""), says: "gave up a batch", transient: true, storeFailure: true},
		{name: "batch too large", err: refusal(400, codeBatchTooLarge, ""), transient: true},
		{name: "too many batches", err: refusal(400, codeTooManyBatches, ""), transient: true},
		{name: "size required", err: refusal(400, codeMaxBytesRequired, ""), kind: ErrUnsupportedServer, says: "max_bytes_required"},
		{name: "too many streams", err: refusal(400, codeTooManyStreams, ""), kind: ErrUnsupportedServer, says: "max_streams"},
		{name: "unfit outranks a transient cause", err: errors.Join(ErrUnsupportedServer, nats.ErrNoResponders), kind: ErrUnsupportedServer},
		{name: "bad request", err: jetstream.ErrBadRequest},
		{name: "missing stream", err: jetstream.ErrStreamNotFound, transient: true},
		{name: "full reconnect buffer", err: nats.ErrReconnectBufExceeded, says: "lost the connection", transient: true},
		{name: "wrapped timeout", err: fmt.Errorf("get: %w", context.DeadlineExceeded), transient: true},
		{name: "network", err: &net.OpError{Op: "read", Err: errors.New("reset")}, transient: true},
		{name: "no permission", err: nats.ErrPermissionViolation},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			err := Explain(test.err)
			for _, kind := range []error{ErrConflict, ErrNoRoom, ErrUnsupportedServer} {
				if got, want := errors.Is(err, kind), errors.Is(test.kind, kind); got != want {
					t.Errorf("errors.Is(%q, %q) = %v, want %v", err, kind, got, want)
				}
			}
			if !strings.Contains(err.Error(), test.says) {
				t.Errorf("%q does not say %q", err, test.says)
			}
			if got := IsTransient(err); got != test.transient {
				t.Errorf("IsTransient(%q) = %v", err, got)
			}
			if got := IsStoreFailure(err); got != test.storeFailure {
				t.Errorf("IsStoreFailure(%q) = %v", err, got)
			}
		})
	}
	if err := Explain(nil); err != nil {
		t.Errorf("Explain(nil) = %v", err)
	}
}

func TestIsTooOld(t *testing.T) {
	for version, want := range map[string]bool{
		"1.99.0": true, "2.9.10": true, "2.11.9": true, "2.12.0-RC.1": false, "2.15.3": false, "3.0.0": false, "": false,
	} {
		if got := isTooOld(version); got != want {
			t.Errorf("isTooOld(%q) = %v", version, got)
		}
	}
}
