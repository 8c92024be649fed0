package opencode

import (
	"context"
	"net/url"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// server is the HTTP API of one major version of opencode. A method that makes a request returns errNotFound
// if the server does not have what was asked for.
type server interface {
	protocol() *opencode.Protocol

	// session returns what the server lists of one session.
	session(ctx context.Context, id string) (wire.Object, error)
	// sessions and messages return one page, newest first, and the cursor of the next page.
	sessions(ctx context.Context, cursor string) (page []wire.Object, next string, err error)
	messages(ctx context.Context, session opencode.Session, cursor string) (page []wire.Object, next string, err error)
	// inbox returns the items, such as notices, that have not yet become messages of a session.
	inbox(ctx context.Context, session opencode.Session) ([]wire.Object, error)
	// permissions returns a session's open permission requests.
	permissions(ctx context.Context, session opencode.Session) ([]wire.Object, error)
	// questions returns a session's open questions to the user.
	questions(ctx context.Context, session opencode.Session) ([]wire.Object, error)
	// activity returns what is running in the folders. It includes other folders where that is possible
	// without making the server load them.
	activity(ctx context.Context, folders []string) (activity, error)

	// createdAt returns the time of a message.
	createdAt(message wire.Object) time.Time
	// entries returns the calls, notices, aborts and failures in a message or an inbox item.
	entries(sessionID string, message wire.Object) []opencode.Entry

	// interrupt aborts a session's current turn.
	interrupt(ctx context.Context, session opencode.Session) error
	// removeShell ends one shell.
	removeShell(ctx context.Context, session opencode.Session, shellID string) error
	// moveToBackground moves the calls that a session is waiting for. It fails if the version cannot move
	// tasks of that kind.
	moveToBackground(ctx context.Context, session opencode.Session, kind tasklog.Kind) error
}

// activity is what a server is running at one moment.
type activity struct {
	// process distinguishes one process of the server from the next. It is empty if the server does not say.
	process string
	// busySessions holds the ids of the sessions that are not idle.
	busySessions map[string]bool
	shells       []wire.Object
}

const pageSize = "50"

// pageQuery returns the query for the page at a cursor, or for the first page if the cursor is empty.
func pageQuery(cursorParameter, cursor string) url.Values {
	query := url.Values{"limit": {pageSize}}
	if cursor != "" {
		query.Set(cursorParameter, cursor)
	}
	return query
}

// pageFetcher returns the page of a list at a cursor, and the cursor of the next page.
type pageFetcher func(ctx context.Context, cursor string) (page []wire.Object, next string, err error)

// forEachItem calls visit for each item of a paged list, until the list ends or visit returns false.
func forEachItem(ctx context.Context, fetchPage pageFetcher, visit func(wire.Object) (more bool)) error {
	cursor := ""
	for {
		page, next, err := fetchPage(ctx, cursor)
		if err != nil {
			return err
		}
		for _, item := range page {
			if !visit(item) {
				return nil
			}
		}
		isLastPage := next == "" || next == cursor || len(page) == 0
		if isLastPage {
			return nil
		}
		cursor = next
	}
}
