package disk

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/followers"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// Wrapped records the files of one session while a process that the recorder started writes them. It needs neither
// a tracker, because the recorder knows when the process ends, nor a checkpoint.
type Wrapped struct {
	Layout *source.Layout
	// Session is the id that the process announced.
	Session string
	Sink    appender.Sink
	Options decode.Options
	// OnFound is called before the first file is read.
	OnFound func() error

	roots []*folder
	// undecided holds the main files that may be the session's, and seen all that were ever listed.
	undecided, seen map[string]bool
	members         []*Session
}

// Record reads the session's files as they appear and grow until exited is closed. It then reads the rest, and
// closes their runs. It fails if there are no files, or if something of them is lost.
func (w *Wrapped) Record(exited <-chan struct{}) error {
	home, err := followers.AgentHome(w.Layout)
	if err != nil {
		return err
	}
	place := w.Layout.Locate(host{}, home)
	w.roots = newRoots(place.Roots, place.Depth)
	w.undecided = map[string]bool{}
	w.seen = map[string]bool{}

	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for alive := true; alive; {
		select {
		case <-exited:
			alive = false
		case <-ticker.C:
		}
		if err := w.poll(alive); err != nil {
			return err
		}
	}
	if w.members == nil {
		return fmt.Errorf("%s keeps its tasks in files, and %s has none of session %.40s; %s",
			w.Layout.Title, place.Roots[0], w.Session, w.Layout.WhyNoFiles)
	}
	return w.losses()
}

// losses returns an error for each file that could not be read, or that has refused lines and no run to count them.
func (w *Wrapped) losses() error {
	var errs []error
	for _, s := range w.members {
		for _, file := range s.files {
			err := file.Err
			if t := s.open.tailers[file.key]; t != nil {
				err = cmp.Or(err, t.decoder.Tally.Loss())
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", file.Path, err))
			}
		}
	}
	return errors.Join(errs...)
}

// Files returns the files that were read, each with its tally. It must be called after the sink has been closed.
func (w *Wrapped) Files() []*decode.File {
	var files []*decode.File
	for _, s := range w.members {
		if s.open != nil {
			files = append(files, s.takeResults()...)
		}
	}
	return files
}

func (w *Wrapped) poll(alive bool) error {
	hadMembers := w.members != nil
	w.findMembers()
	if !hadMembers && w.members != nil {
		if err := w.OnFound(); err != nil {
			return err
		}
	}
	for _, s := range w.members {
		s.listFiles()
		s.alive = alive
		s.exited = !alive
		if _, err := s.read(w.Sink, w.Options, sessionCheckpoint{}, func() {}); err != nil {
			return err
		}
		s.open.caughtUp = true
	}
	return nil
}

// findMembers adds the session's new files to members.
func (w *Wrapped) findMembers() {
	for queue := slices.Clone(w.roots); len(queue) > 0; queue = queue[1:] {
		for _, path := range queue[0].listIfChanged() {
			if !w.seen[path] && !isCopyOfPlain(path) {
				w.seen[path] = true
				w.undecided[path] = true
			}
		}
		queue = slices.AppendSeq(queue, maps.Values(queue[0].children))
	}
	for path := range w.undecided {
		id, _ := w.Layout.Identify(compressed.TrimSuffix(path))
		belongs, known := false, true
		if id != "" {
			belongs, known = w.Layout.Belongs(host{}, path, id, w.Session)
		}
		if known {
			delete(w.undecided, path)
		}
		if belongs {
			w.members = append(w.members, newSession(w.Layout, path))
		}
	}
	slices.SortFunc(w.members, childrenFirst)
}

// childrenFirst orders the sessions of a layout that has [source.Layout.Belongs]. A parent's close ends the tasks
// that only it has mentioned, so their own files are read before that.
func childrenFirst(a, b *Session) int { return strings.Compare(b.id, a.id) }
