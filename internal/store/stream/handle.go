package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrNotFound means that the stream holds no such message, or that the server cannot read it.
var ErrNotFound = jetstream.ErrMsgNotFound

// Handle gets single messages from a stream. It is safe for concurrent use.
//
// tasklog's streams leave direct gets off, so every answer comes from the leader. A follower's
// answer is often stale just after a write.
type Handle struct {
	JS   jetstream.JetStream
	Name string

	mu sync.Mutex
	// opened is nil until the first get has looked the stream up.
	opened jetstream.Stream
}

// open returns the client library's object for the stream. Only the first call makes a request, and it
// does not hold the lock meanwhile, so that each caller waits under its own context.
func (h *Handle) open(ctx context.Context) (jetstream.Stream, error) {
	h.mu.Lock()
	opened := h.opened
	h.mu.Unlock()
	if opened != nil {
		return opened, nil
	}
	opened, err := h.JS.Stream(ctx, h.Name)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", h.Name, Explain(err))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.opened = opened
	return opened, nil
}

// Info returns the stream's configuration and state as they are at this moment.
func (h *Handle) Info(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	stream, err := h.JS.Stream(ctx, h.Name)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", h.Name, Explain(err))
	}
	return stream.CachedInfo(), nil
}

// State returns the stream's state according to its leader. Where [Handle.Info] would return what only a
// follower says, it fails with [ErrNoLeader].
func (h *Handle) State(ctx context.Context) (jetstream.StreamState, error) {
	info, err := h.Info(ctx)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	if err := CheckLeader(info); err != nil {
		return jetstream.StreamState{}, err
	}
	return info.State, nil
}

// Subjects returns how many messages the stream's leader has on each subject that matches filter.
func (h *Handle) Subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	// The client library keeps the reply in its object, so the one that gets share cannot be used.
	stream, err := h.JS.Stream(ctx, h.Name)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", h.Name, Explain(err))
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, fmt.Errorf("list the subjects of %s: %w", h.Name, Explain(err))
	}
	return info.State.Subjects, CheckLeader(info)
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

// get makes one request for a message, with a timeout.
func (h *Handle) get(ctx context.Context, request func(context.Context, jetstream.Stream) (*jetstream.RawStreamMsg, error)) (Message, error) {
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	stream, err := h.open(ctx)
	if err != nil {
		return Message{}, err
	}
	msg, err := request(ctx, stream)
	if err != nil {
		return Message{}, fmt.Errorf("get from %s: %w", h.Name, Explain(err))
	}
	return Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data, Seq: msg.Sequence, Stored: msg.Time}, nil
}

// Ensure creates a stream if it is missing, and returns the configuration that the stream has.
// It never updates a stream that exists.
func Ensure(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.StreamConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	stream, err := js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, config)
	}
	if hasCode(err, codeReplicasAlone) {
		err = fmt.Errorf("%w: %d replicas need a cluster, and it stands alone", ErrUnsupportedServer, config.Replicas)
	}
	if err != nil {
		return config, fmt.Errorf("set up stream %s: %w", config.Name, Explain(err))
	}
	return stream.CachedInfo().Config, nil
}
