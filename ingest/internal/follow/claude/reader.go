package claude

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
)

// Config is the settings of a [Reader].
type Config struct {
	JS     jetstream.JetStream
	Record decode.Options
	// Memory is a folder in which to remember what the log of that name holds. It may be empty.
	Memory, Log string
	// KeepOpen leaves every session open, alive or not.
	KeepOpen bool
	// Warn is told of trouble that does not stop the work.
	Warn func(format string, args ...any)
	// Progress, if not nil, is told the size of each session that has been read or passed over. It is called concurrently.
	Progress func(bytes int64)
}

// Reader records sessions. It is not safe for concurrent use.
type Reader struct {
	config Config
	memory *memory
	sink   roundSink
}

// roundSink lets a session's decoders outlive the importer of one round.
type roundSink struct{ appender.Sink }

// NewReader returns a reader that knows what earlier ones have recorded.
func NewReader(config Config) *Reader {
	return &Reader{config: config, memory: loadMemory(config.Memory, config.Log)}
}

// Outcome is what became of some sessions.
type Outcome struct {
	// Files holds the files that were read, or could not be.
	Files []*decode.File
	// Sessions counts all of them, Unchanged those that were passed over, and Alive those left open.
	Sessions, Unchanged, Alive int
}

// Backfill records the sessions as they are now. One whose process is running is left open.
func (r *Reader) Backfill(ctx context.Context, sessions []*Session) (Outcome, error) {
	defer r.save()
	if _, err := r.checkLog(ctx); err != nil {
		return Outcome{}, err
	}
	running := map[string]*processes{}
	for _, s := range sessions {
		projects := filepath.Dir(filepath.Dir(s.path))
		if running[projects] == nil {
			running[projects] = newProcesses(projects)
		}
		s.alive = r.config.KeepOpen || running[projects].alive[s.id()]
	}
	for projects := range running {
		sessions = append(sessions, r.deleted(projects, sessions)...)
	}
	return r.round(ctx, sessions)
}

// deleted returns the remembered sessions of a projects folder whose transcripts are gone.
func (r *Reader) deleted(projects string, listed []*Session) (gone []*Session) {
	there := map[string]bool{}
	for _, s := range listed {
		there[s.path] = true
	}
	for path := range r.memory.Sessions {
		if there[path] || filepath.Dir(filepath.Dir(path)) != projects {
			continue
		}
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			gone = append(gone, &Session{path: path})
		}
	}
	return gone
}

// checkLog forgets everything if the log is not the one remembered, and reports whether it is.
func (r *Reader) checkLog(ctx context.Context) (bool, error) {
	same, err := r.memory.holds(ctx, r.config.JS.Conn())
	if err == nil && !same {
		r.memory.forget()
	}
	return same, err
}

func (r *Reader) save() {
	if err := r.memory.save(); err != nil {
		r.config.Warn("the next start will read the sessions again: %v", err)
	}
}

// due reports whether the log lacks anything of a session, be it only its close.
func (r *Reader) due(s *Session) bool {
	before, known := r.memory.Sessions[s.path]
	return !known || before.Stamp != s.stamp() || !s.alive && (len(before.Open) > 0 || len(before.Files) > 0 || s.reading != nil)
}

// round reads the sessions that are due, several at a time, and returns when the log has it all.
func (r *Reader) round(ctx context.Context, sessions []*Session) (Outcome, error) {
	var outcome Outcome
	var due []*Session
	for _, s := range sessions {
		if r.due(s) {
			due = append(due, s)
		} else {
			outcome.Unchanged++
			r.progress(s)
		}
		if len(s.files) > 0 {
			outcome.Sessions++
		}
		if s.alive {
			outcome.Alive++
		}
	}
	importer := appender.NewImporter(ctx, r.config.JS)
	r.sink.Sink = importer
	after := make([]remembered, len(due))
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, s := range due {
		group.Go(func() (err error) {
			if reading.Err() != nil {
				return context.Cause(reading)
			}
			after[i], err = s.read(&r.sink, r.config.Record, r.memory.Sessions[s.path])
			r.progress(s)
			return err
		})
	}
	err := group.Wait()
	if err = cmp.Or(importer.Close(), err, context.Cause(ctx)); err != nil {
		for _, s := range due {
			s.reading = nil
		}
		return Outcome{}, err
	}
	for i, s := range due {
		outcome.Files = append(outcome.Files, r.settle(s, after[i])...)
	}
	return outcome, nil
}

func (r *Reader) progress(s *Session) {
	if r.config.Progress != nil {
		r.config.Progress(s.Size())
	}
}

// settle remembers a session that the log has taken, and returns what became of its files.
func (r *Reader) settle(s *Session, after remembered) []*decode.File {
	files := s.outcome()
	for _, decoder := range s.reading.decoders() {
		for i, mark := range decoder.Bookmarks() {
			if result := decoder.Tally.Recordings[i].Result; result.Err == nil {
				r.memory.witness(mark)
			}
		}
	}
	if slices.ContainsFunc(files, func(f *decode.File) bool { return Trouble(f) != nil }) {
		after.Stamp, after.Files = 0, nil // so that the next start tries again
	}
	if r.memory.Sessions[s.path], r.memory.unsaved = after, true; !s.alive {
		s.reading = nil
		if len(s.files) == 0 {
			delete(r.memory.Sessions, s.path)
		}
	}
	return files
}

// Trouble returns why a file was not recorded. It is no trouble that its run was pruned.
func Trouble(f *decode.File) error {
	for _, recording := range f.Tally.Recordings {
		if errors.Is(recording.Result.Err, appender.ErrRewritten) {
			return recording.Result.Err
		}
	}
	return f.Err
}
