package claude

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Session is a transcript and the files that belong to it. Each file with task rows is a run.
type Session struct {
	// path is the transcript's, and is absolute.
	path  string
	files []file
	// alive is true if more may come, so that the runs stay open.
	alive bool
	// reading is nil while the session is closed, and until its first read.
	reading *reading

	// seen is the transcript as a follower last found it, and grewAt when it last saw any file change.
	seen   [2]int64
	grewAt time.Time
}

func (s *Session) id() string { return filepath.Base(folderOf(s.path)) }

// Size returns the bytes in the session's files.
func (s *Session) Size() (size int64) {
	for _, f := range s.files {
		size += f.Size
	}
	return size
}

// stamp changes whenever a file does.
func (s *Session) stamp() uint64 {
	hash := fnv.New64a()
	for _, f := range s.files {
		fmt.Fprintln(hash, f.name, f.Size, f.Modified)
	}
	return hash.Sum64()
}

// reading is the state of an open session.
type reading struct {
	sink    appender.Sink
	options decode.Options
	// live is true once the rows that are read have only just been written.
	live bool

	tails map[string]*tail
	// homes holds each task's session, and workflows each workflow run's task, over all transcripts.
	homes, workflows map[string]string
	snapshots        *snapshots
	// open holds the runs to close at the end.
	open []eventlog.Run
}

// read records what is new in the session's files, closes its runs unless it is alive, and returns
// what to remember once the log has taken all that. A file's own trouble is noted in the file.
func (s *Session) read(sink appender.Sink, options decode.Options, before remembered) (remembered, error) {
	if s.reading == nil {
		r := &reading{sink: sink, options: options, tails: map[string]*tail{}, homes: map[string]string{}, workflows: map[string]string{}, open: before.Open}
		r.options.Live = func() bool { return r.live }
		r.snapshots, s.reading = newSnapshots(sink, r.options, s.id()), r
	}
	r := s.reading
	for _, f := range s.files {
		if f.Err != nil {
			continue
		}
		switch f.role {
		case mainTranscript, subagentTranscript, workflowTranscript, journal:
			f.Err = s.readRows(f, before.Files[f.name])
		case finalFile:
			f.Err = r.snapshots.readFinal(f)
		}
		if errors.Is(f.Err, fs.ErrNotExist) {
			f.Err = nil
		}
	}
	if err := r.snapshots.store(r.homes); err != nil {
		return remembered{}, err
	}

	after := remembered{Stamp: s.stamp()}
	if !s.alive {
		return after, r.close()
	}
	for _, decoder := range r.decoders() {
		for _, mark := range decoder.Bookmarks() {
			if !slices.Contains(r.open, mark.Run) {
				r.open = append(r.open, mark.Run)
			}
		}
	}
	after.Open, after.Files = r.open, map[string]bookmark{}
	for name, t := range r.tails {
		if t.rest(); t.rested.Offset > 0 {
			after.Files[name] = t.rested
		}
	}
	return after, nil
}

func (s *Session) readRows(f file, from bookmark) error {
	r := s.reading
	run := filepath.Base(filepath.Dir(f.name))
	if f.role == journal && r.workflows[run] == "" {
		return nil // the transcript has not caught up with it yet
	}
	t := r.tails[f.name]
	if t == nil {
		t = newTail(r.sink, r.options, f, from)
		r.tails[f.name] = t
	}
	switch {
	case f.role == journal:
		t.journal.Run, t.journal.Task = run, r.workflows[run]
		if t.offset == 0 {
			t.journal.Session, t.journal.Phases = r.homes[t.journal.Task], s.declaredPhases(run)
		}
	case f.role == subagentTranscript && t.offset == 0:
		t.transcript.Session = r.homes[strings.TrimPrefix(folderOf(filepath.Base(f.name)), "agent-")]
	}

	err := t.read(f, s.alive)
	if err != nil {
		delete(r.tails, f.name)
	}
	if errors.Is(err, errReplaced) {
		return s.readRows(f, bookmark{})
	}
	if t.transcript != nil {
		for task, home := range t.transcript.Homes {
			if r.homes[task] == "" {
				r.homes[task] = home
			}
		}
		maps.Copy(r.workflows, t.transcript.Workflows)
	}
	if f.role == subagentTranscript {
		r.snapshots.note(t.transcript.Progress())
	}
	return err
}

// maxScript is the most bytes of a workflow's script that are searched for its phases.
const maxScript = 1 << 20

// declaredPhases returns the phases that a workflow's script names. Without them, the journal tells
// each phase when it is reached.
func (s *Session) declaredPhases(run string) []string {
	for _, f := range s.files {
		if f.role == script && strings.HasSuffix(f.name, run+".js") && f.Size <= maxScript {
			text, _ := os.ReadFile(f.Path)
			return claude.DeclaredPhases(string(text))
		}
	}
	return nil
}

// decoders returns the transcript's last, because its close is the one that ends the tasks.
func (r *reading) decoders() []*decode.Decoder {
	decoders := []*decode.Decoder{r.snapshots.decoder}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.tails))) {
		decoders = append(decoders, r.tails[name].decoder)
	}
	return decoders
}

func (r *reading) close() error {
	for _, decoder := range r.decoders() {
		if err := decoder.End(&stored.Closed{}); err != nil {
			return err
		}
	}
	// These are closed by now, but for those whose file is gone or was rewritten.
	for _, run := range r.open {
		if err := decode.Abandon(r.sink, run); err != nil {
			return err
		}
	}
	return nil
}

// outcome returns what became of the session's files, once the log has taken what was read.
func (s *Session) outcome() []*decode.File {
	var files []*decode.File
	for _, f := range s.files {
		if t := s.reading.tails[f.name]; t != nil {
			f.Tally, t.decoder.Tally.Notes = t.decoder.Tally, nil
			files = append(files, f.File)
		} else if f.Err != nil {
			files = append(files, f.File)
		}
	}
	if tally := s.reading.snapshots.decoder.Tally; len(tally.Recordings) > 0 {
		files = append(files, &decode.File{Path: folderOf(s.path), Tally: tally})
	}
	return files
}
