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
	// sessionLookback and messageLookback are how far before a gap to search for unknown work that lasted into it.
	sessionLookback = time.Hour
	messageLookback = 24 * time.Hour
	// maxDepth bounds the nesting of subagents.
	maxDepth = 32
)

// allSessions is the list of roots with which fetchServerState covers every session.
var allSessions []string

// serverState is what the server answered to the requests of one catch-up.
type serverState struct {
	conn *connection
	// since is when the gap in the stream began.
	since time.Time
	// wantedRoots holds the root sessions that were asked for, or is allSessions.
	wantedRoots []string
	// openTasks holds the tasks of those sessions whose end had not been seen when the fetch began.
	openTasks []opencode.Task

	// sessionInfos and histories are keyed by session id. Each session is fetched at most once.
	sessionInfos map[string]wire.Object
	histories    map[string]*history
	// completeRoots holds the root sessions that were fetched without an error, along with their subagents.
	// Nothing may be concluded about the others.
	completeRoots []string
	activity      activity
}

// history is what the server has stored of one session.
type history struct {
	opencode.Session
	// entries is ordered from oldest to newest.
	entries []opencode.Entry
	// currentStart is the index of the first entry of the latest message that has a call.
	currentStart int
	// requests holds the session's open questions and requests for permission.
	requests []opencode.Request
}

// isCurrent reports whether the entry at index i is recent enough for the session still to be waiting for it.
func (h *history) isCurrent(i int) bool { return i >= h.currentStart }

func newServerState(conn *connection) *serverState {
	return &serverState{conn: conn, sessionInfos: map[string]wire.Object{}, histories: map[string]*history{}}
}

// fetchServerState fetches what has happened since a time in some root sessions, or in allSessions. It takes
// ownership of openTasks. Even with an error it returns a state, which holds the sessions that could be fetched.
func fetchServerState(ctx context.Context, conn *connection, since time.Time, openTasks []opencode.Task, roots []string) (*serverState, error) {
	s := newServerState(conn)
	s.since = since
	s.wantedRoots = roots
	s.openTasks = slices.DeleteFunc(openTasks, func(task opencode.Task) bool { return !s.covers(task.Root) })
	candidates, err := s.findCandidates(ctx)
	if err != nil {
		return s, err
	}

	// A session that cannot be fetched does not hold up the others.
	byRoot, firstErr := s.groupByRoot(ctx, candidates)
	var completeRoots []string
	for _, root := range slices.Sorted(maps.Keys(byRoot)) {
		if err := s.fetchTree(ctx, root, byRoot[root]); err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		completeRoots = append(completeRoots, root)
	}
	// The activity is fetched a second time, so that a task that began meanwhile does not seem to be gone.
	if err := s.fetchActivity(ctx); err != nil {
		return s, err
	}
	s.completeRoots = completeRoots
	return s, firstErr
}

func (s *serverState) coversAll() bool { return s.wantedRoots == nil }

func (s *serverState) covers(root string) bool {
	return s.coversAll() || slices.Contains(s.wantedRoots, root)
}

// findCandidates returns the ids of the sessions that may have work. It fetches the activity to do so.
func (s *serverState) findCandidates(ctx context.Context) ([]string, error) {
	ids := slices.Clone(s.wantedRoots)
	for _, task := range s.openTasks {
		ids = append(ids, task.Root, task.Session)
	}
	if s.coversAll() {
		recent, err := s.fetchRecentSessions(ctx)
		if err != nil {
			return nil, err
		}
		ids = append(ids, recent...)
	}
	// fetchActivity needs the sessions' folders. An error is ignored here, because groupByRoot tries again.
	for _, id := range ids {
		_, _ = s.fetchSession(ctx, id)
	}
	if err := s.fetchActivity(ctx); err != nil {
		return nil, err
	}
	ids = slices.AppendSeq(ids, maps.Keys(s.activity.busySessions))
	for _, shell := range s.activity.shells {
		ids = append(ids, sessionOfShell(shell))
	}
	return distinctNonEmpty(ids), nil
}

// fetchRecentSessions returns the ids of the sessions that were updated during the gap or shortly before it.
func (s *serverState) fetchRecentSessions(ctx context.Context) ([]string, error) {
	cutoff := s.since.Add(-sessionLookback)
	var ids []string
	err := forEachItem(ctx, s.conn.sessions, func(info wire.Object) (more bool) {
		if updated := info.Object("time").Time("updated"); !updated.After(cutoff) {
			return false
		}
		id := info.Text("id")
		ids = append(ids, id)
		s.sessionInfos[id] = info
		return true
	})
	return ids, ignoreNotFound(err)
}

// fetchActivity fetches what is running, at least in the folders of the sessions that have been fetched.
func (s *serverState) fetchActivity(ctx context.Context) (err error) {
	var folders []string
	for _, info := range s.sessionInfos {
		folders = append(folders, opencode.ParseSession(info).Folder)
	}
	s.activity, err = s.conn.activity(ctx, distinctNonEmpty(folders))
	return err
}

// groupByRoot groups sessions by their root, and leaves out those that the state does not cover. It also
// leaves out those whose root cannot be fetched, and returns the first such error.
func (s *serverState) groupByRoot(ctx context.Context, ids []string) (byRoot map[string][]string, firstErr error) {
	byRoot = map[string][]string{}
	for _, id := range ids {
		ancestry, err := s.fetchAncestry(ctx, id)
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		if root := ancestry[0].ID; s.covers(root) {
			byRoot[root] = append(byRoot[root], id)
		}
	}
	return byRoot, firstErr
}

// fetchSession returns a session. If it has been deleted, only its id is set.
func (s *serverState) fetchSession(ctx context.Context, id string) (opencode.Session, error) {
	if s.sessionInfos[id] == nil {
		info, err := s.conn.session(ctx, id)
		if ignoreNotFound(err) != nil {
			return opencode.Session{}, err
		}
		s.sessionInfos[id] = info.With("id", wire.Quote(id))
	}
	return opencode.ParseSession(s.sessionInfos[id]), nil
}

// fetchAncestry returns the chain of sessions from the root down to the one with a given id.
func (s *serverState) fetchAncestry(ctx context.Context, id string) ([]opencode.Session, error) {
	var ancestry []opencode.Session
	for id != "" {
		if len(ancestry) == maxDepth {
			return nil, fmt.Errorf("session %.60q is nested more than %d deep", id, maxDepth)
		}
		session, err := s.fetchSession(ctx, id)
		if err != nil {
			return nil, err
		}
		ancestry = slices.Insert(ancestry, 0, session)
		id = session.Parent
	}
	return ancestry, nil
}

// fetchTree fetches the histories of a root session and of some sessions under it. It tries them all, and
// returns the first error.
func (s *serverState) fetchTree(ctx context.Context, root string, members []string) error {
	firstErr := s.fetchHistory(ctx, root)
	for _, id := range members {
		err := s.fetchHistory(ctx, id)
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// fetchHistory fetches a session's history, and those of its subagents in which something may have been missed.
func (s *serverState) fetchHistory(ctx context.Context, id string) error {
	if s.histories[id] != nil {
		return nil
	}
	session, err := s.fetchSession(ctx, id)
	if err != nil {
		return err
	}
	// A notice moves from the inbox to the messages, so fetching them in this order cannot miss it.
	inbox, err := s.conn.inbox(ctx, session)
	if ignoreNotFound(err) != nil {
		return err
	}
	messages, err := s.fetchMessages(ctx, session)
	if err != nil {
		return err
	}

	h := &history{Session: session}
	for _, entries := range slices.Backward(messages) {
		if slices.ContainsFunc(entries, isCall) {
			h.currentStart = len(h.entries)
		}
		h.entries = append(h.entries, entries...)
	}
	for _, item := range inbox {
		h.entries = append(h.entries, s.conn.entries(id, item)...)
	}
	// Only a busy session can be waiting for the user.
	if s.activity.busySessions[id] {
		h.requests, err = s.fetchRequests(ctx, session)
		if err != nil {
			return err
		}
	}
	s.histories[id] = h

	for _, entry := range h.entries {
		child := s.subagentOf(entry)
		if child == "" || !s.mayHaveMissed(entry) {
			continue
		}
		if err := s.fetchHistory(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// fetchRequests returns a session's open requests for permission, and its open questions.
func (s *serverState) fetchRequests(ctx context.Context, session opencode.Session) ([]opencode.Request, error) {
	permissions, err := s.conn.permissions(ctx, session)
	if ignoreNotFound(err) != nil {
		return nil, err
	}
	questions, err := s.conn.questions(ctx, session)
	if ignoreNotFound(err) != nil {
		return nil, err
	}
	var requests []opencode.Request
	for _, listed := range permissions {
		requests = append(requests, s.conn.protocol().Permission(listed, s.conn.serverTime()))
	}
	for _, listed := range questions {
		requests = append(requests, s.conn.protocol().Question(listed, s.conn.serverTime()))
	}
	return requests, nil
}

// fetchMessages returns the entries of each of a session's messages that may matter, newest message first.
func (s *serverState) fetchMessages(ctx context.Context, session opencode.Session) ([][]opencode.Entry, error) {
	cutoff := s.messageCutoff(session.ID)
	fetchPage := func(ctx context.Context, cursor string) ([]wire.Object, string, error) {
		return s.conn.messages(ctx, session, cursor)
	}
	var messages [][]opencode.Entry
	err := forEachItem(ctx, fetchPage, func(message wire.Object) (more bool) {
		entries := s.conn.entries(session.ID, message)
		// If the session went on after an abort, that abort ended an earlier life and must not end this one.
		// If it went on after a failure, that was overcome.
		if isNewest := len(messages) == 0; !isNewest {
			entries = slices.DeleteFunc(entries, func(entry opencode.Entry) bool { return entry.Abort || entry.Failure })
		}
		messages = append(messages, entries)
		return s.conn.createdAt(message).After(cutoff)
	})
	return messages, ignoreNotFound(err)
}

// messageCutoff returns the time of the oldest message of a session that may matter. It lies messageLookback
// before the gap or, if that is earlier, before the start of the session's oldest open task or running shell.
func (s *serverState) messageCutoff(sessionID string) time.Time {
	times := []time.Time{s.since}
	for _, task := range s.openTasks {
		if task.Session == sessionID && !task.Began.IsZero() {
			times = append(times, task.Began)
		}
	}
	for _, shell := range s.activity.shells {
		started := shell.Object("time").Time("started")
		if sessionOfShell(shell) == sessionID && !started.IsZero() {
			times = append(times, started)
		}
	}
	return slices.MinFunc(times, time.Time.Compare).Add(-messageLookback)
}

// openTask returns the open task with a given life, or nil.
func (s *serverState) openTask(life string) *opencode.Task {
	i := slices.IndexFunc(s.openTasks, func(task opencode.Task) bool { return task.Life == life })
	if i < 0 || life == "" {
		return nil
	}
	return &s.openTasks[i]
}

// mayHaveMissed reports whether the gap may have hidden something about an entry: either the entry's task
// was open, or the entry changed during the gap.
func (s *serverState) mayHaveMissed(entry opencode.Entry) bool {
	return s.openTask(entry.Life) != nil || entry.Changed.After(s.since)
}

// subagentOf returns the session id of a call's subagent, or "" if neither the stream nor the entry has named one.
func (s *serverState) subagentOf(entry opencode.Entry) string {
	if task := s.openTask(entry.Life); task != nil && task.Kind() == tasklog.KindAgent {
		return task.ID
	}
	return entry.Child
}

// runningShell returns the running shell with a given id, or nil.
func (s *serverState) runningShell(id string) wire.Object {
	i := slices.IndexFunc(s.activity.shells, func(shell wire.Object) bool { return shell.Text("id") == id })
	if i < 0 || id == "" {
		return nil
	}
	return s.activity.shells[i]
}

// sessionOfShell returns the id of the session that started a shell.
func sessionOfShell(shell wire.Object) string { return shell.Object("metadata").Text("sessionID") }

// distinctNonEmpty sorts values in place, and returns them without repeats and without "".
func distinctNonEmpty(values []string) []string {
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
}
