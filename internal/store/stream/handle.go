package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrNotFound means that the stream holds no such message.
var ErrNotFound = jetstream.ErrMsgNotFound

// Handle gets single messages from a stream. It is safe for concurrent use.
//
// tasklog's streams leave direct gets off, so every answer comes from the leader: a replica's
// answer is often stale just after a write.
type Handle struct {
	JS   jetstream.JetStream
	Name string

	mu    sync.Mutex
	bound jetstream.Stream
}

func (h *Handle) bind(ctx context.Context) (jetstream.Stream, error) {
	h.mu.Lock()
	bound := h.bound
	h.mu.Unlock()
	if bound != nil {
		return bound, nil
	}
	bound, err := h.JS.Stream(ctx, h.Name)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", h.Name, Explain(err))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bound = bound
	return bound, nil
}

// Info returns the stream's configuration and state as they are now.
func (h *Handle) Info(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	stream, err := h.JS.Stream(ctx, h.Name)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", h.Name, Explain(err))
	}
	return stream.CachedInfo(), nil
}

// Last returns the latest message on the subjects that match filter.
func (h *Handle) Last(ctx context.Context, filter string) (Message, error) {
	return h.get(ctx, func(ctx context.Context, s jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return s.GetLastMsgForSubject(ctx, filter)
	})
}

// At returns the message with a sequence.
func (h *Handle) At(ctx context.Context, seq uint64) (Message, error) {
	return h.get(ctx, func(ctx context.Context, s jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return s.GetMsg(ctx, seq)
	})
}

// After returns the first message after seq on the subjects that match filter.
func (h *Handle) After(ctx context.Context, filter string, seq uint64) (Message, error) {
	return h.get(ctx, func(ctx context.Context, s jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return s.GetMsg(ctx, seq+1, jetstream.WithGetMsgSubject(filter))
	})
}

func (h *Handle) get(ctx context.Context, request func(context.Context, jetstream.Stream) (*jetstream.RawStreamMsg, error)) (Message, error) {
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	stream, err := h.bind(ctx)
	if err != nil {
		return Message{}, err
	}
	msg, err := request(ctx, stream)
	if err != nil {
		return Message{}, fmt.Errorf("get from %s: %w", h.Name, Explain(err))
	}
	return Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data, Seq: msg.Sequence, Stored: msg.Time}, nil
}

// Ensure creates a stream if it is missing, and returns its configuration as it is.
func Ensure(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.StreamConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	stream, err := js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, config)
	}
	if hasCode(err, codeReplicasAlone) {
		err = fmt.Errorf("%w: %d replicas need a cluster, and it stands alone", ErrUnfit, config.Replicas)
	}
	if err != nil {
		return config, fmt.Errorf("set up stream %s: %w", config.Name, Explain(err))
	}
	return stream.CachedInfo().Config, nil
}
