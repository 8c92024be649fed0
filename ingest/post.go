package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Poster records open frames, as POST /v1/frames does. All posts for one source and session are one run, whichever
// process makes them, and that run stays open until a frame closes it.
//
// A Poster is safe for concurrent use, needs no more than a recorder's permissions, and holds nothing that needs closing.
type Poster struct {
	js       jetstream.JetStream
	decoding decode.Options
	// turns holds locks, of which a post takes one by its first run. The log keeps concurrent posts correct by
	// itself; taking turns only saves them from conflicts.
	turns [256]chan struct{}
}

// NewPoster returns a poster, and makes no request. It fails with [ErrInvalid] if the options are not valid.
// Their KeepOpen has no effect, and their Name and Labels count only in the post that opens a run.
func NewPoster(js jetstream.JetStream, options Options) (*Poster, error) {
	decoding, err := options.forDecoder()
	if err != nil {
		return nil, err
	}
	decoding.Live = alwaysLive
	p := &Poster{js: js, decoding: decoding}
	for i := range p.turns {
		p.turns[i] = make(chan struct{}, 1)
	}
	return p, nil
}

// Post is [Poster.PostLines] with one line for each frame.
func (p *Poster) Post(ctx context.Context, frames ...Frame) (runs []string, err error) {
	var lines bytes.Buffer
	for i, frame := range frames {
		line, err := frame.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("line %d: %w: %w", i+1, ErrBadFrame, err)
		}
		lines.Write(line)
		lines.WriteByte('\n')
	}
	return p.PostLines(ctx, &lines)
}

// PostLines stores up to 100,000 open frames of up to 1,000 runs, in order, and returns the ids of those runs once
// the log has every frame. It holds the frames in memory, and waits for a few seconds if the log is away.
//
// After [ErrBadFrame] and [ErrPruned], nothing was stored. After any other error, the log may have some or all of
// the frames. Posting them again is safe if they have ids.
func (p *Poster) PostLines(ctx context.Context, lines io.Reader) (runs []string, err error) {
	steps, err := decode.Posted(frames.AsUTF8(lines), p.decoding)
	if err != nil || len(steps) == 0 {
		return nil, withStatus(err)
	}
	for i := range steps {
		runs = append(runs, steps[i].Recording.ID)
	}

	turn := p.turns[crc32.ChecksumIEEE([]byte(runs[0]))%uint32(len(p.turns))]
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := appender.Post(ctx, p.js, steps); err != nil {
		return nil, withStatus(err)
	}
	return withoutRepeats(runs), nil
}

// statusError is an error that also matches the kind by which package httpapi chooses its status.
type statusError struct {
	error
	kind *protocol.Error
}

func (e statusError) Unwrap() []error { return []error{e.kind, e.error} }

// withStatus gives a kind to each error of a post that has its own HTTP status. It returns any other error, such as
// an outage, and nil unchanged.
func withStatus(err error) error {
	switch {
	case errors.Is(err, ErrBadFrame):
		return statusError{err, protocol.ErrInvalid}
	case errors.Is(err, ErrPruned):
		return statusError{err, protocol.ErrGone}
	case errors.Is(err, stream.ErrNoRoom):
		return statusError{err, protocol.ErrFull}
	case errors.Is(err, stream.ErrUnsupportedServer):
		return statusError{err, protocol.ErrFailed}
	default:
		return err
	}
}
