package disk

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/followers"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// Config is the settings of a [Reader].
type Config struct {
	JS jetstream.JetStream
	// Layout is that of the agent whose sessions are read.
	Layout *source.Layout
	// Options has the labels and the redaction.
	Options decode.Options
	// CheckpointDir is the folder that keeps a checkpoint for each LogName. If it is empty, none is saved.
	CheckpointDir string
	LogName       string
	// KeepOpen makes [Reader.Backfill] leave every session open, alive or not.
	KeepOpen bool
	// Warn reports a problem that does not stop the work.
	Warn func(format string, args ...any)
	// Progress, if not nil, is given the size of each session that has been read or skipped. It is called concurrently.
	Progress func(bytes int64)
	// Slot, if not nil, is told how a follower is doing.
	Slot *followers.Slot
}

// Reader records sessions. It is not safe for concurrent use.
type Reader struct {
	config     Config
	checkpoint *checkpoint
	sink       replaceableSink
}

// replaceableSink lets a session's decoders outlive the importer, which is new for each call of Reader.record.
type replaceableSink struct{ appender.Sink }

// NewReader returns a reader that goes on from the checkpoint of an earlier one.
func NewReader(config Config) *Reader {
	return &Reader{config: config, checkpoint: loadCheckpoint(config.CheckpointDir, config.LogName, config.Layout.Main.Revision)}
}

// Outcome is the result of recording some sessions.
type Outcome struct {
	// Files holds the files that were read, and those that could not be.
	Files []*decode.File
	// Sessions counts the sessions that exist, Unchanged those that were skipped, and Alive those left open.
	Sessions, Unchanged, Alive int
	// Stored counts the frames that were new to the log.
	Stored int
}

// Backfill records the sessions as they are now. It leaves a session open if its process is running.
// It also closes the sessions that have been deleted from the same homes.
func (r *Reader) Backfill(ctx context.Context, sessions []*Session) (Outcome, error) {
	defer r.saveCheckpoint()
	if _, err := r.verifyCheckpoint(ctx); err != nil {
		return Outcome{}, err
	}
	livenessByHome := map[string]source.Liveness{}
	isOwn := map[string]bool{}
	for _, s := range sessions {
		home := s.layout.HomeOf(s.path)
		if _, known := livenessByHome[home]; !known {
			livenessByHome[home] = s.layout.NewTracker(host{}, home).Refresh(true)
			isOwn[home] = isOwnHome(s.layout, home)
		}
		s.ranHere = isOwn[home] || livenessByHome[home].Alive[s.id]
		s.alive = r.config.KeepOpen || livenessByHome[home].Alive[s.id]
		s.waitingSince = livenessByHome[home].WaitingSince[s.id]
	}
	for home := range livenessByHome {
		sessions = append(sessions, r.deletedSessions(home, sessions)...)
	}
	return r.record(ctx, sessions)
}

// deletedSessions returns the sessions of a home that are in the checkpoint but no longer on disk.
func (r *Reader) deletedSessions(home string, listed []*Session) []*Session {
	isListed := map[string]bool{}
	for _, s := range listed {
		isListed[s.path] = true
	}
	var deleted []*Session
	for path := range r.checkpoint.Sessions {
		if isListed[path] || r.config.Layout.HomeOf(path) != home {
			continue
		}
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			deleted = append(deleted, newSession(r.config.Layout, path))
		}
	}
	return deleted
}

// verifyCheckpoint reports whether the log has what the checkpoint says, and resets the checkpoint if not.
func (r *Reader) verifyCheckpoint(ctx context.Context) (valid bool, err error) {
	valid, err = r.checkpoint.verify(ctx, r.config.JS.Conn())
	if err == nil && !valid {
		r.checkpoint.reset()
	}
	return valid, err
}

func (r *Reader) saveCheckpoint() {
	if err := r.checkpoint.save(); err != nil {
		r.config.Warn("the next start will read the sessions again: %v", err)
	}
}

// needsRecording reports whether the log lacks anything of a session, even if that is only its close.
func (r *Reader) needsRecording(s *Session) bool {
	saved, known := r.checkpoint.Sessions[s.path]
	if !known || saved.Fingerprint != s.fingerprint() {
		return true
	}
	wasLeftOpen := len(saved.OpenRuns) > 0 || len(saved.Bookmarks) > 0 || s.open != nil
	return wasLeftOpen && !s.alive
}

// record reads the sessions that need it, and returns once the log has stored what was read.
// The checkpoint advances only if all of that succeeds.
func (r *Reader) record(ctx context.Context, sessions []*Session) (Outcome, error) {
	var outcome Outcome
	var toRead []*Session
	for _, s := range sessions {
		if r.needsRecording(s) {
			toRead = append(toRead, s)
		} else {
			outcome.Unchanged++
			r.reportProgress(s)
		}
		if s.exists() {
			outcome.Sessions++
		}
		if s.alive {
			outcome.Alive++
		}
	}
	if r.hasChildSessions() {
		slices.SortFunc(toRead, childrenFirst)
	}
	storedBefore := countStored(toRead)
	checkpoints, err := r.importSessions(ctx, toRead)
	if err != nil {
		// The decoders may be ahead of the log now, so the next attempt starts again from the checkpoint.
		for _, s := range toRead {
			s.open = nil
		}
		return Outcome{}, err
	}
	outcome.Stored = countStored(toRead) - storedBefore
	for i, s := range toRead {
		files := s.takeResults()
		r.advanceCheckpoint(s, checkpoints[i], files)
		if !s.alive {
			s.open = nil
		}
		outcome.Files = append(outcome.Files, files...)
	}
	return outcome, nil
}

// countStored returns how many frames of some sessions were new to the log since each was opened.
func countStored(sessions []*Session) (count int) {
	for _, s := range sessions {
		if s.open == nil {
			continue
		}
		for _, decoder := range s.open.decoders() {
			for _, recording := range decoder.Tally.Recordings {
				count += recording.Result.Stored
			}
		}
	}
	return count
}

// hasChildSessions reports whether a task that one session mentions may have its own file in another.
func (r *Reader) hasChildSessions() bool { return r.config.Layout.Belongs != nil }

// importSessions reads sessions concurrently, waits for the log, and returns the new checkpoint of each.
// If sessions have children, none is closed before all those ahead of it have been read.
func (r *Reader) importSessions(ctx context.Context, sessions []*Session) ([]sessionCheckpoint, error) {
	importer := appender.NewImporter(ctx, r.config.JS)
	r.sink.Sink = importer
	checkpoints := make([]sessionCheckpoint, len(sessions))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	awaitEarlier := func() {}
	for i, s := range sessions {
		beforeClose := awaitEarlier
		// done is closed once this session has been read and beforeClose has returned, so it stands for all
		// the sessions up to this one.
		done := make(chan struct{})
		if r.hasChildSessions() {
			awaitEarlier = func() { <-done }
		}
		group.Go(func() (err error) {
			defer close(done)
			defer beforeClose()
			if groupCtx.Err() != nil {
				return context.Cause(groupCtx)
			}
			checkpoints[i], err = s.read(&r.sink, r.config.Options, r.checkpoint.Sessions[s.path], beforeClose)
			r.reportProgress(s)
			return err
		})
	}
	readErr := group.Wait()
	storeErr := importer.Close()
	return checkpoints, cmp.Or(storeErr, readErr, context.Cause(ctx))
}

func (r *Reader) reportProgress(s *Session) {
	if r.config.Progress != nil {
		r.config.Progress(s.Size())
	}
}

// advanceCheckpoint notes that the log has stored a session up to next. The files are the results of that read.
func (r *Reader) advanceCheckpoint(s *Session, next sessionCheckpoint, files []*decode.File) {
	for _, decoder := range s.open.decoders() {
		for i, mark := range decoder.Bookmarks() {
			if decoder.Tally.Recordings[i].Result.Err == nil {
				r.checkpoint.addRecentRun(mark)
			}
		}
	}
	anyFailed := slices.ContainsFunc(files, func(file *decode.File) bool { return FileError(file) != nil })
	if anyFailed {
		// This makes the next start read the session again from its beginning.
		next.Fingerprint = 0
		next.Bookmarks = nil
	}
	if s.alive || s.exists() {
		r.checkpoint.Sessions[s.path] = next
	} else {
		delete(r.checkpoint.Sessions, s.path)
	}
	r.checkpoint.dirty = true
}

// FileError returns the reason why a file was not recorded, or nil. That its run was pruned is not an error.
func FileError(file *decode.File) error {
	for _, recording := range file.Tally.Recordings {
		if errors.Is(recording.Result.Err, appender.ErrRewritten) {
			return recording.Result.Err
		}
	}
	return cmp.Or(file.Err, file.Tally.Loss(), file.Tally.NoFrames())
}
