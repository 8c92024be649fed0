package opencode

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// owe notes that events after a time may have been missed.
func (f *follower) owe(since time.Time) {
	if f.missed.IsZero() || since.Before(f.missed) {
		f.missed = since
	}
}

// catchUp makes the catch-up that is owed. If the server fails it, it stays owed.
func (f *follower) catchUp(ctx context.Context) error {
	found, err := f.survey(ctx, f.missed, nil)
	if err := f.store(found); err != nil {
		return err
	}
	if err != nil {
		f.postpone(ctx, err)
	} else {
		f.missed, f.process = time.Time{}, found.work.process
	}
	return nil
}

func (f *follower) postpone(ctx context.Context, err error) {
	f.due = time.Now().Add(f.Retry)
	if ctx.Err() == nil {
		f.complain(fmt.Errorf("could not ask for what the stream does not tell, and will try again: %w", err))
	}
}

// catchUpOn catches up on one session and its subagents.
func (f *follower) catchUpOn(ctx context.Context, root string, since time.Time) error {
	found, err := f.survey(ctx, since, []string{root})
	if err != nil {
		f.owe(since)
		f.postpone(ctx, err)
	}
	return f.store(found)
}

// introduce tells the selector where a session belongs, and returns its root.
func (f *follower) introduce(ctx context.Context, id string) (root string, err error) {
	line, err := (&survey{conn: f.conn, infos: map[string]wire.Object{}}).lineage(ctx, id)
	if err != nil {
		return "", err
	}
	for _, session := range line {
		err = cmp.Or(err, f.addFound(f.protocol.SessionFrame(session)))
	}
	return line[0].ID, err
}

// addFound gives the selector a frame that was made from the server's answers.
func (f *follower) addFound(frame wire.Object) error {
	frame = frame.With("id", wire.Quote("found_"+ulid.Make().String()))
	return f.add(frames.Piece{Text: []byte(frame.JSON())})
}
