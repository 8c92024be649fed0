package claude

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// maxScriptSize is the size of the largest workflow script that is searched for its phases.
const maxScriptSize = 1 << 20

// Session is a transcript and the files that belong to it. Each file that has rows about tasks becomes a run.
type Session struct {
	// path is the absolute path of the transcript.
	path string
	// files is the latest listing, in the order in which to read them.
	files []sessionFile
	// alive is true if more may be written, in which case the session's runs stay open.
	alive bool
	// open is nil before the first read, and again once the session has been closed.
	open *openSession

	// Only a follower uses the fields below.

	// polledVersion is the version of the transcript at the last poll.
	polledVersion fileVersion
	// changedAt is when any of the files was last seen to change.
	changedAt time.Time
}

func (s *Session) id() string { return filepath.Base(sessionFolder(s.path)) }

// exists reports whether the latest listing found any of the session's files.
func (s *Session) exists() bool { return len(s.files) > 0 }

// Size returns the total size of the session's files in bytes.
func (s *Session) Size() (size int64) {
	for _, file := range s.files {
		size += file.Size
	}
	return size
}

// fingerprint returns a hash of the latest listing. It changes whenever a file is added, written or removed.
func (s *Session) fingerprint() uint64 {
	hash := fnv.New64a()
	for _, file := range s.files {
		fmt.Fprintln(hash, file.name, file.Size, file.Modified)
	}
	return hash.Sum64()
}

// read records what is new in the session's files, and closes its runs unless it is alive. It returns the
// checkpoint that is valid once the log has stored all that. An error in one file is left in that file's Err.
func (s *Session) read(sink appender.Sink, options decode.Options, saved sessionCheckpoint) (sessionCheckpoint, error) {
	if s.open == nil {
		s.open = newOpenSession(sink, options, s.id(), saved.OpenRuns)
	}
	for _, file := range s.files {
		if file.Err != nil {
			continue
		}
		switch file.role {
		case mainTranscript, subagentTranscript, workflowTranscript, workflowJournal:
			file.Err = s.readRows(file, saved.Bookmarks[file.name])
		case workflowFinalFile:
			file.Err = s.open.snapshots.readFinalFile(file)
		}
		if errors.Is(file.Err, fs.ErrNotExist) {
			file.Err = nil // The file was deleted after the listing.
		}
	}
	if err := s.open.snapshots.flush(s.open.sessionOfTask); err != nil {
		return sessionCheckpoint{}, err
	}

	next := sessionCheckpoint{Fingerprint: s.fingerprint()}
	if !s.alive {
		return next, s.open.closeRuns()
	}
	next.OpenRuns = s.open.updateRuns()
	next.Bookmarks = s.open.updateBookmarks()
	return next, nil
}

// readRows records the new rows of a transcript or a journal. The bookmark is used only on the file's first read.
func (s *Session) readRows(file sessionFile, from bookmark) error {
	open := s.open
	if file.role == workflowJournal && open.taskOfWorkflow[workflowRunOf(file)] == "" {
		return nil // The journal has to wait until a transcript shows the launch of its workflow.
	}
	t := open.tailers[file.name]
	if t == nil {
		t = newTailer(open.sink, open.options, file, from)
		open.tailers[file.name] = t
	}
	s.configureSelector(t, file)

	end := wholeFile
	if s.alive {
		end = lastCompleteRow
	}
	readErr := t.read(file, end)
	err := cmp.Or(t.decoder.Flush(), readErr)
	// The tailer of a damaged file is kept, so that its runs are closed and reported.
	if err != nil && !errors.Is(err, compressed.ErrDamaged) {
		delete(open.tailers, file.name)
	}
	if errors.Is(err, errReplaced) {
		return s.readRows(file, bookmark{})
	}
	if t.transcript != nil {
		open.noteLaunches(t.transcript)
	}
	if file.role == subagentTranscript {
		open.snapshots.update(t.transcript.LastCallSnapshot())
	}
	return err
}

// configureSelector gives a file's selector the facts about it that only the session's other files have.
func (s *Session) configureSelector(t *tailer, file sessionFile) {
	atStart := t.offset == 0
	switch {
	case file.role == workflowJournal:
		run := workflowRunOf(file)
		t.journal.Run = run
		t.journal.Task = s.open.taskOfWorkflow[run]
		if atStart {
			t.journal.Session = s.open.sessionOfTask[t.journal.Task]
			t.journal.Phases = s.declaredPhases(run)
		}
		return
	case file.role == subagentTranscript && atStart:
		t.transcript.Session = s.open.sessionOfTask[subagentOf(file)]
	}
	if file.role != mainTranscript {
		t.transcript.Agent = subagentOf(file)
	}
	t.transcript.SubagentOfCall = func(call string) string { return s.open.launches.subagentOf(sessionFolder(s.path), call) }
}

// workflowRunOf returns the id of the workflow run that wrote a journal.
func workflowRunOf(journal sessionFile) string { return filepath.Base(filepath.Dir(journal.name)) }

// subagentOf returns the task id of the subagent that wrote a transcript.
func subagentOf(transcript sessionFile) string {
	name := strings.TrimSuffix(filepath.Base(compressed.TrimSuffix(transcript.name)), transcriptExt)
	return strings.TrimPrefix(name, "agent-")
}

// declaredPhases returns the phases that a workflow's script declares. If it returns none, each phase is
// learned from the journal when the workflow reaches it.
func (s *Session) declaredPhases(run string) []string {
	for _, file := range s.files {
		isScriptOfRun := file.role == workflowScript && strings.HasSuffix(compressed.TrimSuffix(file.name), run+".js")
		if isScriptOfRun && file.Size <= maxScriptSize {
			text, _ := compressed.ReadFile(file.Path, maxScriptSize)
			return claude.DeclaredPhases(string(text))
		}
	}
	return nil
}

// takeResults returns the files that were read or failed, each with its tally. A note appears in only one
// result. It must be called after the log has stored what was read.
func (s *Session) takeResults() []*decode.File {
	var results []*decode.File
	for _, file := range s.files {
		t := s.open.tailers[file.name]
		if t != nil {
			file.Tally = t.decoder.Tally
			t.decoder.Tally.Notes = nil
		}
		if t != nil || file.Err != nil {
			results = append(results, file.File)
		}
	}
	if tally := s.open.snapshots.decoder.Tally; len(tally.Recordings) > 0 {
		results = append(results, &decode.File{Path: sessionFolder(s.path), Tally: tally})
	}
	return results
}

// openSession is the state that is kept between two reads of a session.
type openSession struct {
	sink    appender.Sink
	options decode.Options
	// caughtUp is true once a follower has read the session, so that any further rows have only just been written.
	caughtUp bool

	// tailers is keyed by sessionFile.name.
	tailers   map[string]*tailer
	snapshots *snapshotRecorder
	launches  launches
	// sessionOfTask maps a task's id to the session id under which the task is recorded, and taskOfWorkflow maps
	// a workflow run's id to its latest task. Both are gathered from all the transcripts.
	sessionOfTask, taskOfWorkflow map[string]string
	// runs holds the runs that must be closed when the session ends, including those of an earlier reader.
	runs []eventlog.Run
}

func newOpenSession(sink appender.Sink, options decode.Options, sessionID string, openRuns []eventlog.Run) *openSession {
	o := &openSession{
		sink:           sink,
		options:        options,
		tailers:        map[string]*tailer{},
		sessionOfTask:  map[string]string{},
		taskOfWorkflow: map[string]string{},
		runs:           openRuns,
	}
	o.options.ReadAhead = true
	o.options.Live = func() bool { return o.caughtUp }
	o.snapshots = newSnapshotRecorder(sink, o.options, sessionID)
	return o
}

// noteLaunches takes the tasks and workflows that a transcript has launched. A task keeps its first session.
func (o *openSession) noteLaunches(transcript *claude.TranscriptSelector) {
	for task, session := range transcript.SessionByTask {
		if o.sessionOfTask[task] == "" {
			o.sessionOfTask[task] = session
		}
	}
	maps.Copy(o.taskOfWorkflow, transcript.Workflows)
}

// decoders returns all the session's decoders. The main transcript's comes last, because its close is the one
// that ends the tasks. Its name sorts before those of the files in the session's folder.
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

func (o *openSession) closeRuns() error {
	for _, decoder := range o.decoders() {
		if err := decoder.End(&stored.Closed{}); err != nil {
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
