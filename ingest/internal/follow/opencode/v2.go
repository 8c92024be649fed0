package opencode

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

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
	if unlessNotFound(err) != nil {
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
		if unlessNotFound(err) != nil {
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
