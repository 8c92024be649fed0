package disk

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/followers"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// A follower polls instead of watching files. A watch needs a descriptor for each file on macOS, and reports
// nothing from a mounted folder. Polling is cheap, because a tracker says which few sessions are alive.
const (
	// pollInterval is the time between polls while any session is busy, and fullPollInterval that between
	// full ones. A full poll also asks the tracker, and lists the files of idle sessions.
	pollInterval     = 250 * time.Millisecond
	fullPollInterval = time.Second
	// searchInterval is how often the tracker takes even its costly look without a reason.
	searchInterval = 30 * time.Second
	// idleAfter is how long a session goes without a change before it is idle. Between full polls, an idle
	// session's files are listed only if its main file changes.
	idleAfter = 30 * time.Second
	// assumeAliveFor is how long after its last change a session counts as alive if its process cannot be seen.
	assumeAliveFor = 5 * time.Minute
	saveInterval   = 30 * time.Second
)

// notRead stands in follower.active for the fingerprint of a session that has not been read since it was activated.
const notRead = 0

// follower is the state of [Reader.Follow].
type follower struct {
	*Reader
	place   source.Place
	tracker source.Tracker
	// liveness is the tracker's latest answer.
	liveness source.Liveness

	// byPath and byID index all known sessions. Several main files may have the same id.
	byPath map[string]*Session
	byID   map[string][]*Session
	// active maps each session that is open or has changed to its fingerprint at its last read. Every poll checks
	// these sessions. The others are left to the sweep.
	active map[*Session]uint64

	// backlog holds the sessions that were on disk at the start and have not been read, and batchSize is how
	// many of them are read next.
	backlog   []*Session
	batchSize int

	roots []*folder
	// folderQueue and sessionQueue hold what the sweep has yet to check before it starts over.
	folderQueue  []*folder
	sessionQueue []*Session

	// justClosed holds the sessions that were active last. They are the likeliest to go on.
	justClosed []*Session

	// fullPollAt and searchAt are the times of the latest full poll and costly look. isFullPoll describes the
	// current poll.
	fullPollAt, searchAt time.Time
	isFullPoll           bool
	// reconnects is the connection's count of reconnects when the checkpoint was last verified.
	reconnects uint64
	// warned holds the paths that the user has been warned about.
	warned map[string]bool
}

// Follow records the sessions in an agent's home, or in a part of that, until ctx ends.
// It calls caughtUp once it has recorded what was already there. Sessions that are still alive at the end are
// left open for the next reader.
func (r *Reader) Follow(ctx context.Context, folder string, caughtUp func(Outcome)) error {
	if _, err := os.ReadDir(folder); err != nil {
		return err
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	place := r.config.Layout.Locate(host{}, folder)
	defer r.saveCheckpoint()
	f := &follower{Reader: r, place: place, tracker: r.config.Layout.NewTracker(host{}, place.Home), warned: map[string]bool{}}
	f.liveness = f.tracker.Refresh(true)
	err = f.follow(ctx, caughtUp)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (f *follower) follow(ctx context.Context, caughtUp func(Outcome)) error {
	if _, err := f.verifyCheckpoint(ctx); err != nil {
		return err
	}
	f.scanAll()
	outcome, err := f.catchUp(ctx)
	if err != nil {
		return err
	}
	caughtUp(outcome)
	f.pollUntilDone(ctx)
	return nil
}

// pollUntilDone polls until ctx ends. It warns once about each unbroken series of failed polls.
func (f *follower) pollUntilDone(ctx context.Context) {
	savedAt := time.Now()
	failing := false
	for backoff.SleepToMultiple(ctx, f.interval()) == nil {
		err := f.poll(ctx)
		if err == nil {
			_, err = f.catchUp(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		f.noteFailure(err)
		if err != nil && !failing {
			f.config.Warn("%v; recording will catch up when the log is back", err)
		}
		failing = err != nil
		if time.Since(savedAt) >= saveInterval {
			f.saveCheckpoint()
			savedAt = time.Now()
		}
	}
}

// interval returns the time between polls. While every session is idle, only full polls are made.
func (f *follower) interval() time.Duration {
	for s := range f.active {
		if time.Since(s.changedAt) < idleAfter {
			return pollInterval
		}
	}
	return fullPollInterval
}

func (f *follower) noteFailure(err error) {
	f.updateSlot(func(state *followers.State) {
		state.Problem = ""
		if err != nil {
			state.Problem = err.Error()
		}
	})
}

// poll finds what has changed, and records it.
func (f *follower) poll(ctx context.Context) error {
	f.isFullPoll = time.Since(f.fullPollAt) > fullPollInterval-pollInterval/2
	if f.isFullPoll {
		f.fullPollAt = time.Now()
	}
	f.updateActive()
	changed := f.findChanged()

	// After a reconnect the log may be a different one, which has to be noticed even if no file has changed.
	reconnects := f.config.JS.Conn().Stats().Reconnects
	if len(changed) == 0 && reconnects == f.reconnects {
		return nil
	}
	valid, err := f.verifyCheckpoint(ctx)
	if err != nil {
		return err
	}
	f.reconnects = reconnects
	if !valid {
		f.config.Warn("the log no longer has what was recorded, so the folder is read again")
		f.scanAll()
		return nil
	}
	outcome, err := f.recordActive(ctx, changed)
	f.report(outcome)
	return err
}

// report tells the follower's slot how many sessions there are, and whether an outcome had anything new.
func (f *follower) report(outcome Outcome) {
	f.updateSlot(func(state *followers.State) {
		state.Started = true
		state.Sessions = len(f.byPath)
		state.Unread = len(f.backlog)
		state.Live = len(f.active)
		if outcome.Stored > 0 {
			state.LastEventAt = time.Now().UTC()
		}
	})
}

func (f *follower) updateSlot(change func(*followers.State)) {
	if f.config.Slot != nil {
		f.config.Slot.Update(change)
	}
}

// updateActive activates the sessions that are new, have changed or have a running process.
func (f *follower) updateActive() {
	activeBefore := len(f.active)
	f.sweep()
	sweepFoundAny := len(f.active) > activeBefore
	// Processes are checked before files are listed, so that a session's last rows are read before it is closed.
	search := sweepFoundAny || time.Since(f.searchAt) >= searchInterval
	if search {
		f.searchAt = time.Now()
	}
	if search || f.isFullPoll {
		f.liveness = f.tracker.Refresh(search)
	}
	for id := range f.liveness.Alive {
		for _, s := range f.byID[id] {
			f.activate(s)
		}
	}
}

// findChanged updates the files and the liveness of each active session. It returns the sessions that have
// changed since their last read or have ended.
func (f *follower) findChanged() []*Session {
	var changed []*Session
	for s, lastRead := range f.active {
		mainChanged := s.pollMain()
		idle := lastRead != notRead && time.Since(s.changedAt) >= idleAfter
		if mainChanged || !idle || f.isFullPoll {
			s.listFiles()
		}
		s.waitingSince = f.liveness.WaitingSince[s.id]
		fingerprint := s.fingerprint()
		unread := fingerprint != lastRead
		// A session that was only just activated is unread, but it has not changed if the checkpoint covers it.
		if unread && fingerprint != f.checkpoint.Sessions[s.path].Fingerprint {
			s.changedAt = time.Now()
		}
		s.alive = f.isAlive(s)
		s.exited = f.liveness.Exited[s.id]
		if !s.alive {
			// This read is the last one, so its listing must not be stale.
			s.listFiles()
		}
		if unread || !s.alive {
			changed = append(changed, s)
		}
	}
	return changed
}

// isAlive reports whether more may be written to a session. If nothing is known of its process, a recent change
// counts as a sign of life.
func (f *follower) isAlive(s *Session) bool {
	switch {
	case f.liveness.Alive[s.id]:
		return true
	case f.liveness.Exited[s.id]:
		return false
	default:
		return s.exists() && time.Since(s.changedAt) < assumeAliveFor
	}
}

// recordActive records some of the active sessions, and deactivates those that have ended.
func (f *follower) recordActive(ctx context.Context, sessions []*Session) (Outcome, error) {
	outcome, err := f.record(ctx, sessions)
	if err != nil {
		return outcome, err
	}
	for _, file := range outcome.Files {
		f.warnAbout(file)
	}
	for _, s := range sessions {
		f.active[s] = s.fingerprint()
		if s.open != nil {
			s.open.caughtUp = true
		}
		if !s.alive {
			f.deactivate(s)
		}
	}
	return outcome, nil
}

// warnAbout passes on a file's new notes, and its error unless the user has already been warned about the file.
func (f *follower) warnAbout(file *decode.File) {
	for _, note := range file.Tally.Notes {
		f.config.Warn("%s: %s", file.Path, note)
	}
	if err := FileError(file); err != nil && !f.warned[file.Path] {
		f.warned[file.Path] = true
		f.config.Warn("%s: %v", file.Path, err)
	}
}

// add makes a session known.
func (f *follower) add(s *Session) {
	f.byPath[s.path] = s
	f.byID[s.id] = append(f.byID[s.id], s)
	// The version comes from the listing, so that whatever was written since then counts as a change.
	if s.exists() {
		s.polledVersion = s.files[0].version()
	}
}

func (f *follower) activate(s *Session) {
	s.wasActive = true
	if _, isActive := f.active[s]; !isActive {
		f.active[s] = notRead
	}
}

// deactivate leaves a closed session to the sweep, or forgets it if it was deleted.
func (f *follower) deactivate(s *Session) {
	delete(f.active, s)
	if !s.exists() {
		delete(f.byPath, s.path)
		f.byID[s.id] = slices.DeleteFunc(f.byID[s.id], func(other *Session) bool { return other == s })
	}
	if s.wasActive && !slices.Contains(f.justClosed, s) {
		excess := max(len(f.justClosed)+1-maxJustClosed, 0)
		f.justClosed = append(f.justClosed[excess:], s)
	}
	s.files = nil
}

// pollMain notes the current version of the session's main file, and reports whether that has changed.
func (s *Session) pollMain() (changed bool) {
	var current fileVersion
	if info, err := os.Stat(s.path); err == nil {
		current = fileVersion{size: info.Size(), modified: info.ModTime().UnixNano()}
	}
	changed = current != s.polledVersion
	s.polledVersion = current
	return changed
}
