package api

import (
	"context"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// EndingsOptions says which endings to return. The zero value is the first 50.
type EndingsOptions struct {
	// After is the Next of the list before.
	After tasklog.EndingKey
	// Limit is the most to return, up to 1,000. A list may hold fewer, to fit in one message.
	Limit int
	// Wait holds the reply back until there is an ending, for up to 5 seconds. As in a watch, the filter may
	// then name a source that the log does not have yet.
	Wait bool
}

// Endings returns the settled lives of the tasks that pass a filter, in the order in which they settled.
// The filter's Status applies to each ending, not to the task as it is now. A caller that keeps the Next
// of each list sees every ending once, also across rebuilds.
func (c *Client) Endings(ctx context.Context, filter tasklog.Filter, options EndingsOptions) (*tasklog.EndingList, error) {
	request := protocol.EndingsRequest{Filter: filter, After: options.After, Limit: options.Limit, Wait: options.Wait}
	list, err := protocol.Endings.CallRetrying(ctx, c.js.Conn(), request)
	if err != nil {
		return nil, err
	}
	return &list, nil
}
