package opencode

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dialect/opencode"
	"github.com/tasklog-dev/tasklog/internal/wire"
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

type serverV2 struct{ address }

func (serverV2) protocol() *opencode.Protocol { return opencode.V2 }

func sessionV2(id string) string { return "/api/session/" + url.PathEscape(id) }

func location(folder string) url.Values { return url.Values{"location[directory]": {folder}} }

func (v serverV2) list(ctx context.Context, path string, query url.Values) ([]wire.Object, string, error) {
	answer, err := v.get(ctx, path, query)
	body := answer.body()
	return slices.Collect(body.Objects("data")), body.Object("cursor").Text("next"), err
}

func (v serverV2) session(ctx context.Context, id string) (wire.Object, error) {
	answer, err := v.get(ctx, sessionV2(id), nil)
	return answer.body().Object("data"), err
}

func (v serverV2) sessions(ctx context.Context, cursor string) ([]wire.Object, string, error) {
	return v.list(ctx, "/api/session", pageQuery("cursor", cursor))
}

func (v serverV2) messages(ctx context.Context, s opencode.Session, cursor string) ([]wire.Object, string, error) {
	return v.list(ctx, sessionV2(s.ID)+"/message", pageQuery("cursor", cursor))
}

func (serverV2) written(message wire.Object) time.Time { return message.Object("time").Time("created") }

func (serverV2) entries(session string, message wire.Object) []opencode.Entry {
	return opencode.HistoryV2(session, message)
}

func (v serverV2) inbox(ctx context.Context, s opencode.Session) ([]wire.Object, error) {
	items, _, err := v.list(ctx, sessionV2(s.ID)+"/inbox", nil)
	return items, err
}

func (v serverV2) permissions(ctx context.Context, s opencode.Session) ([]wire.Object, error) {
	requests, _, err := v.list(ctx, sessionV2(s.ID)+"/permission", nil)
	return requests, err
}

// work asks for the shells of the folders that are loaded, because no other has any. That list is
// for debugging, so the folders that were given serve if a release lacks it.
func (v serverV2) work(ctx context.Context, folders []string) (w work, err error) {
	info, err := v.get(ctx, "/api/info", nil)
	if pid := info.body().Int("pid"); pid != nil {
		w.process = strconv.FormatInt(*pid, 10)
	}
	if absent(err) != nil {
		return w, err
	}
	active, err := v.get(ctx, "/api/session/active", nil)
	if err != nil {
		return w, err
	}
	w.active = map[string]bool{}
	for _, member := range active.body().Object("data") {
		w.active[member.Name] = true
	}
	if loaded, err := v.get(ctx, "/api/debug/location", nil); err == nil && loaded.IsArray("body") {
		folders = nil
		for place := range loaded.Objects("body") {
			folders = append(folders, place.Text("directory"))
		}
	}
	for _, folder := range folders {
		shells, _, err := v.list(ctx, "/api/shell", location(folder))
		if absent(err) != nil {
			return w, err
		}
		w.shells = append(w.shells, shells...)
	}
	return w, nil
}

func (v serverV2) interrupt(ctx context.Context, s opencode.Session) error {
	_, err := v.call(ctx, http.MethodPost, sessionV2(s.ID)+"/interrupt", nil)
	return err
}

func (v serverV2) removeShell(ctx context.Context, s opencode.Session, shell string) error {
	_, err := v.call(ctx, http.MethodDelete, "/api/shell/"+url.PathEscape(shell), location(s.Folder))
	return err
}

func (v serverV2) background(ctx context.Context, s opencode.Session, _ tasklog.Kind) error {
	_, err := v.call(ctx, http.MethodPost, sessionV2(s.ID)+"/background", nil)
	return err
}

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
		if absent(err) != nil {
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
