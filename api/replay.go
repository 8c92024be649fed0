package api

import (
	"context"
	"iter"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// ReplayOptions says which events to replay. The zero value is the whole log as it is now.
type ReplayOptions struct {
	// Session or Run keeps the events of one, named as for [Client.Session] and [Client.Run].
	Session, Run string
	// After skips the events up to a sequence. To resume, pass the Seq of the last event seen.
	After uint64
	// Follow goes on into live events, and waits out any outage.
	Follow bool
}

// Replay yields stored events in the order of the log, leaving none out. An error is the last item.
func (c *Client) Replay(ctx context.Context, options ReplayOptions) iter.Seq2[tasklog.Event, error] {
	return func(yield func(tasklog.Event, error) bool) {
		filter, err := c.subjectFilter(ctx, options)
		if err != nil {
			yield(tasklog.Event{}, err)
			return
		}
		for event, err := range c.log.Events(ctx, eventlog.Range{Filter: filter, After: options.After, Follow: options.Follow}) {
			if err != nil {
				yield(tasklog.Event{}, err)
				return
			}
			if !yield(*event, nil) {
				return
			}
		}
	}
}

// subjectFilter returns the subjects of the options' run or session, or nothing for the whole log.
func (c *Client) subjectFilter(ctx context.Context, options ReplayOptions) (string, error) {
	switch {
	case options.Run != "":
		run, err := c.Run(ctx, options.Run)
		return eventlog.Run{Session: run.Session, ID: run.ID}.AllFilter(), err
	case options.Session != "":
		session, err := c.Session(ctx, options.Session)
		return eventlog.SessionFilter(session.ID), err
	}
	return "", nil
}
