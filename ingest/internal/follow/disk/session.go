package disk

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Session is a main file and its side files. Each file that has rows about tasks becomes a run.
type Session struct {
	layout *source.Layout
	// path is the absolute path of the main file, and id is what the layout makes of that.
	path, id string
	// files is the latest listing, in the order in which to read them.
	files []sessionFile
	// alive is true if more may be written, in which case the session's runs stay open.
	alive bool
	// exited is true if the session is not alive because its process was seen to end.
	exited bool
	// waitingSince is zero unless the session's process says that it waits for a person.
	waitingSince time.Time
	// ranHere is true if an import has found that the session is this machine's, and not a copy from elsewhere.
	ranHere bool
	// open is nil before the first read, and again once the session has been closed.
	open *openSession

	// Only a follower uses the fields below.

	// polledVersion is the version of the main file at the last poll.
	polledVersion fileVersion
	// changedAt is when any of the files was last seen to change.
	changedAt time.Time
	// wasActive is true once a poll has been in charge of the session.
	wasActive bool
}

func newSession(layout *source.Layout, main string) *Session {
	id, _ := layout.Identify(compressed.TrimSuffix(main))
	return &Session{layout: layout, path: main, id: id}
}

// Layout returns the layout of the session's agent.
func (s *Session) Layout() *source.Layout { return s.layout }

// exists reports whether the latest listing found any of the session's files.
func (s *Session) exists() bool { return len(s.files) > 0 }

// Size returns the total size of the session's files in bytes.
func (s *Session) Size() (size int64) {
	for _, file := range s.files {
		size += file.Size
	}
	return size
}

func (s *Session) isWaiting() bool { return s.alive && !s.waitingSince.IsZero() }

// fingerprint returns a hash of the latest listing. It changes whenever a file is added, written or removed,
// and when a wait begins or ends.
func (s *Session) fingerprint() uint64 {
	hash := fnv.New64a()
	for _, file := range s.files {
		fmt.Fprintln(hash, file.key, file.Size, file.Modified)
	}
	if s.isWaiting() {
		fmt.Fprintln(hash, s.waitingSince.UnixMilli())
	}
	return hash.Sum64()
}

// read records what is new in the session's files, and closes its runs unless it is alive. It returns the
// checkpoint that is valid once the log has stored all that. An error in one file is left in that file's Err.
// It calls beforeClose, which may block, between the reading and the closing.
func (s *Session) read(sink appender.Sink, options decode.Options, saved sessionCheckpoint, beforeClose func()) (sessionCheckpoint, error) {
	if s.open == nil {
		s.open = newOpenSession(sink, options, s, saved.OpenRuns)
	}
	for _, file := range s.files {
		if file.Err != nil || file.dialect == nil {
			continue
		}
		if file.dialect == s.layout.Snapshots {
			file.Err = s.open.snapshots.readFile(file)
		} else {
			file.Err = s.readRows(file, saved.Bookmarks[file.key])
		}
		if errors.Is(file.Err, fs.ErrNotExist) {
			file.Err = nil // The file was deleted after the listing.
		}
	}
	if s.isWaiting() {
		s.open.snapshots.update(s.open.linker.Waiting(s.waitingSince))
	}
	if err := s.open.snapshots.flush(); err != nil {
		return sessionCheckpoint{}, err
	}

	next := sessionCheckpoint{Fingerprint: s.fingerprint()}
	if !s.alive {
		beforeClose()
		return next, s.open.closeRuns(stored.Closed{Exited: s.exited && s.layout.ExitIsFinal})
	}
	next.OpenRuns = s.open.updateRuns()
	next.Bookmarks = s.open.updateBookmarks()
	return next, nil
}

// readRows records the new rows of a file. The bookmark is used only on the file's first read.
func (s *Session) readRows(file sessionFile, from bookmark) error {
	open := s.open
	t := open.tailers[file.key]
	if t == nil {
		t = newTailer(open.sink, open.options, file, from)
	}
	ready := open.linker.Prepare(file.forLinker(), t.selector, t.offset == 0)
	if !ready {
		return nil
	}
	open.tailers[file.key] = t

	end := wholeFile
	if s.alive {
		end = lastCompleteRow
	}
	readErr := t.read(file, end)
	err := cmp.Or(t.decoder.Flush(), readErr)
	// The tailer of a damaged file is kept, so that its runs are closed and reported.
	if err != nil && !errors.Is(err, compressed.ErrDamaged) {
		delete(open.tailers, file.key)
	}
	if errors.Is(err, errReplaced) {
		return s.readRows(file, bookmark{})
	}
	open.snapshots.update(open.linker.Collect(file.forLinker(), t.selector))
	return err
}

// takeResults returns the files that were read or failed, each with its tally. A note appears in only one
// result. It must be called after the log has stored what was read.
func (s *Session) takeResults() []*decode.File {
	var results []*decode.File
	for _, file := range s.files {
		t := s.open.tailers[file.key]
		if t != nil {
			file.Tally = t.decoder.Tally
			t.decoder.Tally.Notes = nil
		}
		if t != nil || file.Err != nil {
			results = append(results, file.File)
		}
	}
	if tally := s.open.snapshots.decoder.Tally; len(tally.Recordings) > 0 {
		results = append(results, &decode.File{Path: sideFolder(s.path), Tally: tally})
	}
	return results
}

// openSession is the state that is kept between two reads of a session.
type openSession struct {
	sink    appender.Sink
	options decode.Options
	// caughtUp is true once a follower has read the session, so that any further rows have only just been written.
	caughtUp bool

	// tailers is keyed by sessionFile.key.
	tailers   map[string]*tailer
	snapshots *snapshotRecorder
	linker    source.Linker
	// runs holds the runs that must be closed when the session ends, including those of an earlier reader.
	runs []eventlog.Run
}

func newOpenSession(sink appender.Sink, options decode.Options, s *Session, openRuns []eventlog.Run) *openSession {
	o := &openSession{sink: sink, options: options, tailers: map[string]*tailer{}, linker: noLinks{}, runs: openRuns}
	if s.layout.NewLinker != nil {
		o.linker = s.layout.NewLinker(host{}, sideFolder(s.path))
	}
	if s.ranHere {
		o.options.SetLocalOrigin()
	}
	o.options.ReadAhead = true
	o.options.Live = func() bool { return o.caughtUp }
	o.snapshots = newSnapshotRecorder(sink, o.options, o.linker, s)
	return o
}

// noLinks is the linker of a layout without side files.
type noLinks struct{}

func (noLinks) Prepare(source.File, source.Selector, bool) bool  { return true }
func (noLinks) Collect(source.File, source.Selector) source.Kept { return source.Kept{} }
func (noLinks) Snapshot(wire.Object) source.Kept                 { return source.Kept{} }
func (noLinks) Waiting(time.Time) source.Kept                    { return source.Kept{} }
func (noLinks) Totals() []source.Kept                            { return nil }
func (noLinks) SessionOf(string) string                          { return "" }

// decoders returns all the session's decoders. The main file's comes last, because its close is the one
// that ends the tasks. Its key sorts before those of the files in the session's folder.
func (o *openSession) decoders() []*decode.Decoder {
	decoders := []*decode.Decoder{o.snapshots.decoder}
	names := slices.Sorted(maps.Keys(o.tailers))
	for _, name := range slices.Backward(names) {
		decoders = append(decoders, o.tailers[name].decoder)
	}
	return decoders
}

// updateRuns adds the runs that the decoders have opened to o.runs, and returns that.
func (o *openSession) updateRuns() []eventlog.Run {
	for _, decoder := range o.decoders() {
		for _, mark := range decoder.Bookmarks() {
			if !slices.Contains(o.runs, mark.Run) {
				o.runs = append(o.runs, mark.Run)
			}
		}
	}
	return o.runs
}

// updateBookmarks advances each file's bookmark, and returns those that are past the start of their file.
func (o *openSession) updateBookmarks() map[string]bookmark {
	bookmarks := map[string]bookmark{}
	for name, t := range o.tailers {
		t.advanceBookmark()
		if t.bookmark.Offset > 0 {
			bookmarks[name] = t.bookmark
		}
	}
	return bookmarks
}

func (o *openSession) closeRuns(closed stored.Closed) error {
	for _, decoder := range o.decoders() {
		if err := decoder.End(&closed); err != nil {
			return err
		}
	}
	// The decoders have closed most of these. What remains are the runs whose file is gone or was rewritten.
	for _, run := range o.runs {
		if err := decode.Abandon(o.sink, run); err != nil {
			return err
		}
	}
	return nil
}
