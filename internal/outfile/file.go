// Package outfile writes the output files of `tasklog exec`, and reads those of any task.
package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

const (
	// MinLimit is the smallest cap on a file.
	MinLimit = 1 << 10
	// maxTail is how much of the end of the output is kept, whatever the cap.
	maxTail = 64 << 10
	// markerRoom is kept free for the line that marks a cut.
	markerRoom = 128
	// keepFor is how long a file outlasts its last write.
	keepFor = 14 * 24 * time.Hour

	suffix = ".log"
)

// Dir is the folder of one user's output files.
type Dir string

// In returns the folder of output files within a recorder's folder.
func In(recorderDir string) Dir { return Dir(filepath.Join(recorderDir, "output")) }

// Prepare creates the folder, and checks that files can be made in it.
func (d Dir) Prepare() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	if err := unix.Access(string(d), unix.W_OK); err != nil {
		return &fs.PathError{Op: "write to", Path: string(d), Err: err}
	}
	return nil
}

// path stays in the folder, whatever the id is.
func (d Dir) path(task string) string { return filepath.Join(string(d), filepath.Base(task+suffix)) }

// InUse reports whether a supervisor on this machine holds the file of a task.
func (d Dir) InUse(task string) bool { return locked(d.path(task)) }

func locked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// Sweep removes the files that are past keeping. It looks at most once a day.
func (d Dir) Sweep(now time.Time) {
	stamp := filepath.Join(string(d), "swept")
	if info, err := os.Stat(stamp); err == nil && now.Sub(info.ModTime()) < 24*time.Hour {
		return
	}
	// Whatever fails here is tried again by a later sweep.
	_ = os.WriteFile(stamp, []byte(now.Format(time.RFC3339)), 0o600)
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		path := filepath.Join(string(d), entry.Name())
		info, err := entry.Info()
		if err == nil && filepath.Ext(path) == suffix && now.Sub(info.ModTime()) > keepFor && !locked(path) {
			_ = os.Remove(path)
		}
	}
}

// File is a command's output. It is only ever appended to, and never passes its cap: of more output
// than that, it keeps the start and the end. It is safe for concurrent use.
type File struct {
	Path string

	mu   sync.Mutex
	file *os.File
	lock *flock.Flock
	// room is how much of the start may still be written, and skipped counts the bytes past it.
	room, skipped int64
	limit         int64
	tail          []byte
	err           error
}

// Create makes the file of a task. The limit is at least [MinLimit].
func (d Dir) Create(task string, limit int64) (*File, error) {
	f := &File{Path: d.path(task), limit: limit}
	f.room = limit - f.tailRoom() - markerRoom
	var err error
	if f.file, err = os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	f.lock = flock.New(f.Path)
	if err := f.lock.Lock(); err != nil {
		return nil, errors.Join(err, f.file.Close())
	}
	return f, nil
}

func (f *File) tailRoom() int64 { return min(maxTail, f.limit/4) }

// Write never fails, so that a full disk does not end the command. [File.Finish] tells.
func (f *File) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fits := min(int64(len(data)), f.room)
	f.store(data[:fits])
	f.room -= fits
	f.skipped += int64(len(data)) - fits
	f.tail = append(f.tail, last(data, maxTail)...)
	if len(f.tail) > 4*maxTail {
		f.tail = f.tail[:copy(f.tail, last(f.tail, maxTail))]
	}
	return len(data), nil
}

// store writes to the file, unless an earlier write has failed.
func (f *File) store(data []byte) {
	if f.err == nil && len(data) > 0 {
		_, f.err = f.file.Write(data)
	}
}

func last(data []byte, n int64) []byte { return data[max(int64(len(data))-n, 0):] }

// Finish writes the end of the output, if the cap held it back. It returns the last of the output,
// and why the file is not whole, if it is not. It is called once; later writes count as the start.
func (f *File) Finish() (tail, loss string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	end := last(f.tail, min(f.skipped, f.tailRoom()))
	if lost := f.skipped - int64(len(end)); lost > 0 {
		loss = fmt.Sprintf("%s bytes are left out, to keep the file within %s", humanize.Comma(lost), humanize.IBytes(uint64(f.limit)))
		f.store([]byte("\n[tasklog: " + loss + "]\n"))
	}
	f.store(end)
	if f.err != nil {
		loss = f.err.Error()
	}
	return string(last(f.tail, maxTail)), loss
}

// Close lets go of the file.
func (f *File) Close() error { return errors.Join(f.file.Close(), f.lock.Close()) }
