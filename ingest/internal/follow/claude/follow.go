package claude

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
)

// A follower polls. Watches would need a descriptor for each file on macOS, and hear nothing from
// a mounted folder; and the process files already say which few sessions are worth looking at.
const (
	tick = 250 * time.Millisecond
	// perTick is how many project folders, and how many closed sessions, are looked at in one tick.
	perTick = 50
	// A session that has not changed for quietAfter is listed only in every slowEvery-th tick, unless
	// its transcript changes. That is also how often the process files are read.
	quietAfter = 30 * time.Second
	slowEvery  = 4
	// unvouched is how long a session that grows counts as alive if its process cannot be seen.
	unvouched = 5 * time.Minute
	saveEvery = 30 * time.Second
)

// follower is the state of [Reader.Follow].
type follower struct {
	*Reader
	// root is the projects folder, or the one project in it that is followed.
	root, projects string
	processes      *processes
	// sessions goes by path, and byID by the name of the transcript.
	sessions map[string]*Session
	byID     map[string][]*Session
	// active holds the sessions that are open or have changed, each with its stamp when last read.
	active map[*Session]uint64
	// listed holds the time of each project's folder when its transcripts were last listed.
	listed map[string]time.Time
	// The folders and sessions that this sweep has yet to look at.
	foldersLeft  []string
	sessionsLeft []*Session

	ticks, reconnects uint64
	// warned holds the paths whose trouble has been told.
	warned map[string]bool
}

// Follow records a config, projects or project folder, tells caughtUp, and goes on until the context
// ends. It leaves the sessions that are alive open, for the next reader to go on with.
func (r *Reader) Follow(ctx context.Context, folder string, caughtUp func(Outcome)) error {
	if _, err := os.ReadDir(folder); err != nil {
		return err
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	root, projects := locate(folder)
	defer r.save()
	f := &follower{Reader: r, root: root, projects: projects, processes: newProcesses(projects), warned: map[string]bool{}}
	if _, err = r.checkLog(ctx); err == nil {
		var outcome Outcome
		if outcome, err = f.start(ctx); err == nil {
			caughtUp(outcome)
			f.run(ctx)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// start reads every session that is due.
func (f *follower) start(ctx context.Context) (Outcome, error) {
	f.sessions, f.byID, f.active, f.listed = map[string]*Session{}, map[string][]*Session{}, map[*Session]uint64{}, map[string]time.Time{}
	f.foldersLeft, f.sessionsLeft = nil, nil
	listed, _ := decode.ListFiles([]string{f.root}) // the folder is made with the first session
	sessions, _ := Group(listed)
	sessions = append(sessions, f.deleted(f.projects, sessions)...)
	for _, s := range sessions {
		f.add(s)
		s.alive = f.processes.alive[s.id()]
	}
	defer f.save()
	return f.read(ctx, sessions)
}

func (f *follower) add(s *Session) {
	f.sessions[s.path], f.byID[s.id()], f.active[s] = s, append(f.byID[s.id()], s), 0
	// What was written since the listing must count as a change.
	if len(s.files) > 0 {
		s.seen = [2]int64{s.files[0].Size, s.files[0].Modified}
	}
}

func (f *follower) run(ctx context.Context) {
	ticker, saver := time.NewTicker(tick), time.NewTicker(saveEvery)
	defer ticker.Stop()
	defer saver.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-saver.C:
			f.save()
		case <-ticker.C:
			err := f.look(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				f.config.Warn("%v; the sessions will be caught up with when the log is back", err)
			}
			failing = err != nil
		}
	}
}

// look finds what has changed, and records it.
func (f *follower) look(ctx context.Context) error {
	f.ticks++
	before, slow := len(f.active), f.ticks%slowEvery == 0
	f.sweep()
	// Processes come before files, so that a session's last rows are read before it is closed.
	if slow || len(f.active) > before {
		f.processes.refresh()
	}
	for id, alive := range f.processes.alive {
		for _, s := range f.byID[id] {
			if alive {
				f.wake(s)
			}
		}
	}
	var due []*Session
	for s, stamp := range f.active {
		if f.changed(s) || slow || stamp == 0 || time.Since(s.grewAt) < quietAfter {
			s.files = list(s.path)
		}
		grew := s.stamp() != stamp
		if grew && f.memory.Sessions[s.path].Stamp != s.stamp() {
			s.grewAt = time.Now()
		}
		s.alive = f.processes.alive[s.id()] || !f.processes.exited[s.id()] && len(s.files) > 0 && time.Since(s.grewAt) < unvouched
		if !s.alive {
			s.files = list(s.path)
		}
		if grew || !s.alive {
			due = append(due, s)
		}
	}

	reconnects := f.config.JS.Conn().Stats().Reconnects
	if len(due) == 0 && reconnects == f.reconnects {
		return nil
	}
	same, err := f.checkLog(ctx)
	if err != nil {
		return err
	}
	if f.reconnects = reconnects; !same {
		f.config.Warn("the log no longer has what was recorded, so the folder is read again")
		_, err = f.start(ctx)
		return err
	}
	_, err = f.read(ctx, due)
	return err
}

func (f *follower) read(ctx context.Context, sessions []*Session) (Outcome, error) {
	outcome, err := f.round(ctx, sessions)
	if err != nil {
		return outcome, err
	}
	for _, file := range outcome.Files {
		for _, note := range file.Tally.Notes {
			f.config.Warn("%s: %s", file.Path, note)
		}
		if err := Trouble(file); err != nil && !f.warned[file.Path] {
			f.warned[file.Path] = true
			f.config.Warn("%s: %v", file.Path, err)
		}
	}
	for _, s := range sessions {
		if f.active[s] = s.stamp(); s.reading != nil {
			s.reading.live = true
		}
		if !s.alive {
			f.retire(s)
		}
	}
	return outcome, nil
}

func (f *follower) wake(s *Session) {
	if _, awake := f.active[s]; !awake {
		f.active[s] = 0
	}
}

// retire leaves a closed session to the sweep, or forgets it if it was deleted.
func (f *follower) retire(s *Session) {
	delete(f.active, s)
	if len(s.files) == 0 {
		delete(f.sessions, s.path)
		f.byID[s.id()] = slices.DeleteFunc(f.byID[s.id()], func(other *Session) bool { return other == s })
	}
	s.files = nil
}

// changed reports whether a transcript differs from when this was last asked.
func (f *follower) changed(s *Session) bool {
	before := s.seen
	s.seen = [2]int64{}
	if info, err := os.Stat(s.path); err == nil {
		s.seen = [2]int64{info.Size(), info.ModTime().UnixNano()}
	}
	return s.seen != before
}

// sweep looks at the next few project folders and closed sessions, so that its cost does not
// depend on how many there are.
func (f *follower) sweep() {
	if f.root != f.projects {
		f.foldersLeft = []string{f.root}
	} else if len(f.foldersLeft) == 0 {
		entries, _ := os.ReadDir(f.projects) // as in start
		for _, entry := range entries {
			f.foldersLeft = append(f.foldersLeft, filepath.Join(f.projects, entry.Name()))
		}
	}
	if len(f.sessionsLeft) == 0 {
		f.sessionsLeft = slices.Collect(maps.Values(f.sessions))
	}
	for _, folder := range take(&f.foldersLeft) {
		f.discover(folder)
	}
	for _, s := range take(&f.sessionsLeft) {
		if _, awake := f.active[s]; !awake && f.sessions[s.path] == s && f.changed(s) {
			f.wake(s)
		}
	}
}

func take[T any](left *[]T) []T {
	next := (*left)[:min(len(*left), perTick)]
	*left = (*left)[len(next):]
	return next
}

// discover adds a project's new transcripts.
func (f *follower) discover(folder string) {
	info, err := os.Stat(folder)
	if err != nil || !info.IsDir() || info.ModTime().Equal(f.listed[folder]) {
		return
	}
	// A file system's clock is coarse, so a folder that has just changed may do so again unseen.
	if time.Since(info.ModTime()).Abs() > 2*time.Second {
		f.listed[folder] = info.ModTime()
	}
	entries, _ := os.ReadDir(folder) // start has told of a folder that cannot be read
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !strings.HasSuffix(path, transcriptExt) || entry.IsDir() || f.sessions[path] != nil {
			continue
		}
		// A transcript that was only just made does not show what it is yet.
		if found := dialectOf(path); found == nil || found == claude.Transcript {
			f.add(&Session{path: path})
		} else if !f.warned[path] {
			f.warned[path] = true
			f.config.Warn("%s is not a transcript, so it is not followed; record it with `tasklog ingest`", path)
		}
	}
}
