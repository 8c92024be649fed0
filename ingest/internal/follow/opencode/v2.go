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

// serverV2 implements server for opencode version 2.
type serverV2 struct{ address }

func (serverV2) protocol() *opencode.Protocol { return opencode.V2 }

func sessionPathV2(id string) string { return "/api/session/" + url.PathEscape(id) }

func folderQueryV2(folder string) url.Values { return url.Values{"location[directory]": {folder}} }

// list fetches one page of a list, and returns it with the cursor of the next page.
func (s serverV2) list(ctx context.Context, path string, query url.Values) ([]wire.Object, string, error) {
	reply, err := s.get(ctx, path, query)
	body := reply.object()
	return slices.Collect(body.Objects("data")), body.Object("cursor").Text("next"), err
}

func (s serverV2) session(ctx context.Context, id string) (wire.Object, error) {
	reply, err := s.get(ctx, sessionPathV2(id), nil)
	return reply.object().Object("data"), err
}

func (s serverV2) sessions(ctx context.Context, cursor string) ([]wire.Object, string, error) {
	return s.list(ctx, "/api/session", pageQuery("cursor", cursor))
}

func (s serverV2) messages(ctx context.Context, session opencode.Session, cursor string) ([]wire.Object, string, error) {
	return s.list(ctx, sessionPathV2(session.ID)+"/message", pageQuery("cursor", cursor))
}

func (serverV2) createdAt(message wire.Object) time.Time {
	return message.Object("time").Time("created")
}

func (serverV2) entries(sessionID string, message wire.Object) []opencode.Entry {
	return opencode.HistoryV2(sessionID, message)
}

func (s serverV2) inbox(ctx context.Context, session opencode.Session) ([]wire.Object, error) {
	items, _, err := s.list(ctx, sessionPathV2(session.ID)+"/inbox", nil)
	return items, err
}

func (s serverV2) permissions(ctx context.Context, session opencode.Session) ([]wire.Object, error) {
	requests, _, err := s.list(ctx, sessionPathV2(session.ID)+"/permission", nil)
	return requests, err
}

func (s serverV2) questions(ctx context.Context, session opencode.Session) ([]wire.Object, error) {
	forms, _, err := s.list(ctx, sessionPathV2(session.ID)+"/form", nil)
	return forms, err
}

func (s serverV2) activity(ctx context.Context, folders []string) (activity, error) {
	var found activity
	info, err := s.get(ctx, "/api/info", nil)
	if ignoreNotFound(err) != nil {
		return found, err
	}
	if pid := info.object().Int("pid"); pid != nil {
		found.process = strconv.FormatInt(*pid, 10)
	}

	active, err := s.get(ctx, "/api/session/active", nil)
	if err != nil {
		return found, err
	}
	found.busySessions = map[string]bool{}
	for _, member := range active.object().Object("data") {
		found.busySessions[member.Name] = true
	}

	// Only a folder that the server has loaded can have shells.
	for _, folder := range s.loadedFolders(ctx, folders) {
		shells, _, err := s.list(ctx, "/api/shell", folderQueryV2(folder))
		if ignoreNotFound(err) != nil {
			return found, err
		}
		found.shells = append(found.shells, shells...)
	}
	return found, nil
}

// loadedFolders returns the folders that the server has loaded. That list is meant for debugging and a release
// may lack it, in which case the fallback is returned.
func (s serverV2) loadedFolders(ctx context.Context, fallback []string) []string {
	reply, err := s.get(ctx, "/api/debug/location", nil)
	if err != nil || !reply.isArray() {
		return fallback
	}
	var folders []string
	for location := range reply.objects() {
		folders = append(folders, location.Text("directory"))
	}
	return folders
}

func (s serverV2) interrupt(ctx context.Context, session opencode.Session) error {
	_, err := s.call(ctx, http.MethodPost, sessionPathV2(session.ID)+"/interrupt", nil)
	return err
}

func (s serverV2) removeShell(ctx context.Context, session opencode.Session, shellID string) error {
	_, err := s.call(ctx, http.MethodDelete, "/api/shell/"+url.PathEscape(shellID), folderQueryV2(session.Folder))
	return err
}

func (s serverV2) moveToBackground(ctx context.Context, session opencode.Session, _ tasklog.Kind) error {
	_, err := s.call(ctx, http.MethodPost, sessionPathV2(session.ID)+"/background", nil)
	return err
}
