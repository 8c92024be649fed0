package opencode

import (
	"context"
	"net/url"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// server is the requests that one version of opencode answers.
type server interface {
	protocol() *opencode.Protocol
	session(ctx context.Context, id string) (wire.Object, error)
	// sessions and messages return a page, newest first, and the cursor of the next.
	sessions(ctx context.Context, cursor string) (page []wire.Object, next string, err error)
	messages(ctx context.Context, s opencode.Session, cursor string) (page []wire.Object, next string, err error)
	// written returns when a message was, and entries what matters of it.
	written(message wire.Object) time.Time
	entries(session string, message wire.Object) []opencode.Entry
	inbox(ctx context.Context, s opencode.Session) ([]wire.Object, error)
	permissions(ctx context.Context, s opencode.Session) ([]wire.Object, error)
	// work returns what is running in the folders, and anywhere else that can be had without
	// making the server load a folder.
	work(ctx context.Context, folders []string) (work, error)

	interrupt(ctx context.Context, s opencode.Session) error
	removeShell(ctx context.Context, s opencode.Session, shell string) error
	// background moves the calls that a session waits for, if they are of a kind that can be.
	background(ctx context.Context, s opencode.Session, kind tasklog.Kind) error
}

// work is what a server is running.
type work struct {
	// process tells one process of the server from the next, if that can be known.
	process string
	active  map[string]bool
	shells  []wire.Object
}

const pageSize = "50"

func pageQuery(cursorName, cursor string) url.Values {
	query := url.Values{"limit": {pageSize}}
	if cursor != "" {
		query.Set(cursorName, cursor)
	}
	return query
}
