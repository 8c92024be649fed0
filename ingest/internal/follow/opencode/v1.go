package opencode

import (
	"cmp"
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

type serverV1 struct{ address }

func (serverV1) protocol() *opencode.Protocol { return opencode.V1 }

func sessionV1(id string) string { return "/session/" + url.PathEscape(id) }

func directory(folder string) url.Values { return url.Values{"directory": {folder}} }

func (v serverV1) list(ctx context.Context, path string, query url.Values) ([]wire.Object, string, error) {
	answer, err := v.get(ctx, path, query)
	return slices.Collect(answer.Objects("body")), answer.next, err
}

func (v serverV1) session(ctx context.Context, id string) (wire.Object, error) {
	answer, err := v.get(ctx, sessionV1(id), nil)
	return answer.body(), err
}

func (v serverV1) sessions(ctx context.Context, cursor string) ([]wire.Object, string, error) {
	return v.list(ctx, "/experimental/session", pageQuery("cursor", cursor))
}

func (v serverV1) messages(ctx context.Context, s opencode.Session, cursor string) ([]wire.Object, string, error) {
	query := pageQuery("before", cursor)
	query.Set("directory", s.Folder)
	page, next, err := v.list(ctx, sessionV1(s.ID)+"/message", query)
	slices.Reverse(page)
	return page, next, err
}

func (serverV1) written(message wire.Object) time.Time {
	return message.Object("info").Object("time").Time("created")
}

func (serverV1) entries(session string, message wire.Object) []opencode.Entry {
	return opencode.HistoryV1(session, message)
}

func (serverV1) inbox(context.Context, opencode.Session) ([]wire.Object, error) { return nil, nil }

func (v serverV1) permissions(ctx context.Context, s opencode.Session) ([]wire.Object, error) {
	requests, _, err := v.list(ctx, "/permission", directory(s.Folder))
	return slices.DeleteFunc(requests, func(r wire.Object) bool { return r.Text("sessionID") != s.ID }), err
}

func (v serverV1) work(ctx context.Context, folders []string) (work, error) {
	w := work{active: map[string]bool{}}
	for _, folder := range folders {
		answer, err := v.get(ctx, "/session/status", directory(folder))
		if unlessNotFound(err) != nil {
			return w, err
		}
		statuses := answer.body()
		for _, member := range statuses {
			if cmp.Or(statuses.Object(member.Name).Text("type"), "idle") != "idle" {
				w.active[member.Name] = true
			}
		}
	}
	return w, nil
}

func (v serverV1) interrupt(ctx context.Context, s opencode.Session) error {
	_, err := v.call(ctx, http.MethodPost, sessionV1(s.ID)+"/abort", directory(s.Folder))
	return err
}

func (serverV1) removeShell(context.Context, opencode.Session, string) error {
	return errors.ErrUnsupported
}

func (v serverV1) background(ctx context.Context, s opencode.Session, kind tasklog.Kind) error {
	if kind != tasklog.KindAgent {
		return errors.New("version 1 can move only subagents to the background")
	}
	answer, err := v.call(ctx, http.MethodPost, "/experimental"+sessionV1(s.ID)+"/background", directory(s.Folder))
	if err == nil && !answer.True("body") {
		return errors.New("it moved nothing; version 1 must be started with OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS=true")
	}
	return err
}
