package opencode

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// serverV1 implements server for opencode version 1.
type serverV1 struct{ address }

func (serverV1) protocol() *opencode.Protocol { return opencode.V1 }

func sessionPathV1(id string) string { return "/session/" + url.PathEscape(id) }

func folderQueryV1(folder string) url.Values { return url.Values{"directory": {folder}} }

// list fetches one page of a list, and returns it with the cursor of the next page.
func (s serverV1) list(ctx context.Context, path string, query url.Values) ([]wire.Object, string, error) {
	reply, err := s.get(ctx, path, query)
	return slices.Collect(reply.objects()), reply.nextCursor, err
}

func (s serverV1) session(ctx context.Context, id string) (wire.Object, error) {
	reply, err := s.get(ctx, sessionPathV1(id), nil)
	return reply.object(), err
}

func (s serverV1) sessions(ctx context.Context, cursor string) ([]wire.Object, string, error) {
	return s.list(ctx, "/experimental/session", pageQuery("cursor", cursor))
}

func (s serverV1) messages(ctx context.Context, session opencode.Session, cursor string) ([]wire.Object, string, error) {
	query := pageQuery("before", cursor)
	query.Set("directory", session.Folder)
	page, next, err := s.list(ctx, sessionPathV1(session.ID)+"/message", query)
	slices.Reverse(page) // Version 1 lists each page oldest first.
	return page, next, err
}

func (serverV1) createdAt(message wire.Object) time.Time {
	return message.Object("info").Object("time").Time("created")
}

func (serverV1) entries(sessionID string, message wire.Object) []opencode.Entry {
	return opencode.HistoryV1(sessionID, message)
}

// inbox returns nothing, because version 1 has no inbox.
func (serverV1) inbox(context.Context, opencode.Session) ([]wire.Object, error) { return nil, nil }

func (s serverV1) permissions(ctx context.Context, session opencode.Session) ([]wire.Object, error) {
	return s.requests(ctx, "/permission", session)
}

func (s serverV1) questions(ctx context.Context, session opencode.Session) ([]wire.Object, error) {
	return s.requests(ctx, "/question", session)
}

// requests returns a session's part of a list that covers its whole folder.
func (s serverV1) requests(ctx context.Context, path string, session opencode.Session) ([]wire.Object, error) {
	requests, _, err := s.list(ctx, path, folderQueryV1(session.Folder))
	return slices.DeleteFunc(requests, func(r wire.Object) bool { return r.Text("sessionID") != session.ID }), err
}

// activity returns only the busy sessions, because version 1 lists neither its shells nor its process.
func (s serverV1) activity(ctx context.Context, folders []string) (activity, error) {
	found := activity{busySessions: map[string]bool{}}
	for _, folder := range folders {
		reply, err := s.get(ctx, "/session/status", folderQueryV1(folder))
		if ignoreNotFound(err) != nil {
			return found, err
		}
		statuses := reply.object()
		for _, member := range statuses {
			status := statuses.Object(member.Name).Text("type")
			if status != "" && status != "idle" {
				found.busySessions[member.Name] = true
			}
		}
	}
	return found, nil
}

func (s serverV1) interrupt(ctx context.Context, session opencode.Session) error {
	_, err := s.call(ctx, http.MethodPost, sessionPathV1(session.ID)+"/abort", folderQueryV1(session.Folder))
	return err
}

func (serverV1) removeShell(context.Context, opencode.Session, string) error {
	return errors.ErrUnsupported
}

func (s serverV1) moveToBackground(ctx context.Context, session opencode.Session, kind tasklog.Kind) error {
	if kind != tasklog.KindAgent {
		return errors.New("version 1 can move only subagents to the background")
	}
	reply, err := s.call(ctx, http.MethodPost, "/experimental"+sessionPathV1(session.ID)+"/background", folderQueryV1(session.Folder))
	if err == nil && !reply.isTrue() {
		return errors.New("it moved nothing; version 1 must be started with OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS=true")
	}
	return err
}
