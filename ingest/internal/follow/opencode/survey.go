package opencode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	// sessionsBefore and messagesBefore are how far before a gap to look for work that lasted into
	// it, besides the work that is known.
	sessionsBefore = time.Hour
	messagesBefore = 24 * time.Hour
	// maxDepth bounds the nesting of subagents.
	maxDepth = 32
)

// survey is what the server answered to the requests of one catch-up.
type survey struct {
	conn *connection
	// since is when the gap began, and open holds the tasks that had not ended by then.
	since time.Time
	open  []opencode.Task
	// whole is false if only some sessions were asked for.
	whole bool

	infos map[string]wire.Object
	// roots lists the sessions that were read in full, with their subagents.
	roots     []string
	histories map[string]*history
	work      work
}

// history is what the server holds of one session.
type history struct {
	opencode.Session
	// entries are oldest first. Those from current on are of the latest message that has a call.
	entries     []opencode.Entry
	current     int
	permissions []wire.Object
}

// survey asks for what happened since a time, in some sessions or, if roots is nil, in all.
// After an error, the result holds the sessions that could be read.
func (f *follower) survey(ctx context.Context, since time.Time, roots []string) (*survey, error) {
	s := &survey{conn: f.conn, since: since, open: f.open(), whole: roots == nil, infos: map[string]wire.Object{}, histories: map[string]*history{}}
	s.open = slices.DeleteFunc(s.open, func(t opencode.Task) bool { return !s.whole && !slices.Contains(roots, t.Root) })
	ids, err := s.candidates(ctx, roots)
	if err != nil {
		return s, err
	}
	// One session that cannot be read does not hold up the others.
	var failed error
	var read []string
	families := map[string][]string{}
	for _, id := range ids {
		line, err := s.lineage(ctx, id)
		failed = cmp.Or(failed, err)
		if err == nil && (s.whole || slices.Contains(roots, line[0].ID)) {
			families[line[0].ID] = append(families[line[0].ID], id)
		}
	}
	for _, root := range slices.Sorted(maps.Keys(families)) {
		err := s.read(ctx, root)
		for _, id := range families[root] {
			err = cmp.Or(err, s.read(ctx, id))
		}
		failed = cmp.Or(failed, err)
		if err == nil {
			read = append(read, root)
		}
	}
	// What is running is asked again, so that a task that began meanwhile is not taken for gone.
	if s.work, err = s.conn.work(ctx, s.folders()); err != nil {
		return s, err
	}
	s.roots = read
	return s, failed
}

// candidates returns the sessions that may have work.
func (s *survey) candidates(ctx context.Context, roots []string) ([]string, error) {
	ids := slices.Clone(roots)
	for _, t := range s.open {
		ids = append(ids, t.Root, t.Session)
	}
	if s.whole {
		err := each(ctx, s.conn.sessions, func(info wire.Object) bool {
			recent := info.Object("time").Time("updated").After(s.since.Add(-sessionsBefore))
			if recent {
				ids = append(ids, info.Text("id"))
				s.infos[info.Text("id")] = info
			}
			return recent
		})
		if unlessNotFound(err) != nil {
			return nil, err
		}
	}
	for _, id := range ids {
		_, _ = s.info(ctx, id) // for its folder; a failure shows when its family is read
	}
	var err error
	if s.work, err = s.conn.work(ctx, s.folders()); err != nil {
		return nil, err
	}
	ids = slices.AppendSeq(ids, maps.Keys(s.work.active))
	for _, shell := range s.work.shells {
		ids = append(ids, ownerOf(shell))
	}
	return distinct(ids), nil
}

// each goes through a list page by page, newest first, until take has had enough.
func each(ctx context.Context, get func(context.Context, string) ([]wire.Object, string, error), take func(wire.Object) (more bool)) error {
	for cursor := ""; ; {
		page, next, err := get(ctx, cursor)
		if err != nil {
			return err
		}
		for _, item := range page {
			if !take(item) {
				return nil
			}
		}
		if next == "" || next == cursor || len(page) == 0 {
			return nil
		}
		cursor = next
	}
}

func distinct(values []string) []string {
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
}

func (s *survey) folders() (folders []string) {
	for _, info := range s.infos {
		folders = append(folders, opencode.ParseSession(info).Folder)
	}
	return distinct(folders)
}

// info returns a session. Of one that was deleted, there is only the id.
func (s *survey) info(ctx context.Context, id string) (opencode.Session, error) {
	if s.infos[id] == nil {
		info, err := s.conn.session(ctx, id)
		if unlessNotFound(err) != nil {
			return opencode.Session{}, err
		}
		s.infos[id] = info.With("id", wire.Quote(id))
	}
	return opencode.ParseSession(s.infos[id]), nil
}

// lineage returns a session's root, and the sessions from there down to it.
func (s *survey) lineage(ctx context.Context, id string) (line []opencode.Session, err error) {
	for id != "" {
		if len(line) == maxDepth {
			return nil, fmt.Errorf("session %.60q is nested more than %d deep", id, maxDepth)
		}
		session, err := s.info(ctx, id)
		if err != nil {
			return nil, err
		}
		line, id = slices.Insert(line, 0, session), session.Parent
	}
	return line, nil
}

// read gets a session's history, and those of the subagents in it that may have news.
func (s *survey) read(ctx context.Context, id string) error {
	if s.histories[id] != nil {
		return nil
	}
	session, err := s.info(ctx, id)
	if err != nil {
		return err
	}
	// A notice moves from the inbox to the messages, so in this order it cannot be missed.
	inbox, err := s.conn.inbox(ctx, session)
	if unlessNotFound(err) != nil {
		return err
	}
	h := &history{Session: session}
	var newestFirst [][]opencode.Entry
	floor := s.floor(id)
	messages := func(ctx context.Context, cursor string) ([]wire.Object, string, error) {
		return s.conn.messages(ctx, session, cursor)
	}
	err = each(ctx, messages, func(message wire.Object) bool {
		entries := s.conn.entries(id, message)
		if len(newestFirst) > 0 { // an abort that the session has outlived ended an earlier life
			entries = slices.DeleteFunc(entries, func(e opencode.Entry) bool { return e.Abort })
		}
		newestFirst = append(newestFirst, entries)
		return s.conn.written(message).After(floor)
	})
	if unlessNotFound(err) != nil {
		return err
	}
	for _, entries := range slices.Backward(newestFirst) {
		if slices.ContainsFunc(entries, func(e opencode.Entry) bool { return e.Life != "" }) {
			h.current = len(h.entries)
		}
		h.entries = append(h.entries, entries...)
	}
	for _, item := range inbox {
		h.entries = append(h.entries, s.conn.entries(id, item)...)
	}
	// Only a session that is at work can be waiting.
	if s.work.active[id] {
		if h.permissions, err = s.conn.permissions(ctx, session); unlessNotFound(err) != nil {
			return err
		}
	}
	s.histories[id] = h
	for _, e := range h.entries {
		if child := s.childOf(e); child != "" && (s.wasOpen(e) || e.Changed.After(s.since)) {
			if err := s.read(ctx, child); err != nil {
				return err
			}
		}
	}
	return nil
}

// floor is the time of the oldest message of a session that may matter.
func (s *survey) floor(id string) time.Time {
	times := []time.Time{s.since}
	for _, t := range s.open {
		if t.Session == id && !t.Began.IsZero() {
			times = append(times, t.Began)
		}
	}
	for _, shell := range s.work.shells {
		if started := shell.Object("time").Time("started"); ownerOf(shell) == id && !started.IsZero() {
			times = append(times, started)
		}
	}
	return slices.MinFunc(times, time.Time.Compare).Add(-messagesBefore)
}

func (s *survey) task(life string) *opencode.Task {
	if i := slices.IndexFunc(s.open, func(t opencode.Task) bool { return t.Life == life }); i >= 0 && life != "" {
		return &s.open[i]
	}
	return nil
}

func (s *survey) wasOpen(e opencode.Entry) bool { return s.task(e.Life) != nil }

// childOf returns the session of a call's subagent, if the entry or the stream has named it.
func (s *survey) childOf(e opencode.Entry) string {
	if t := s.task(e.Life); t != nil && t.Kind() == tasklog.KindAgent {
		return t.ID
	}
	return e.Child
}

func (s *survey) shell(id string) wire.Object {
	if i := slices.IndexFunc(s.work.shells, func(shell wire.Object) bool { return shell.Text("id") == id }); i >= 0 && id != "" {
		return s.work.shells[i]
	}
	return nil
}

// ownerOf returns the session that started a shell.
func ownerOf(shell wire.Object) string { return shell.Object("metadata").Text("sessionID") }
