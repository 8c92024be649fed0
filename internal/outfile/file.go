package outfile

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
)

const (
	// MinLimit is the smallest size limit that a file may have.
	MinLimit = 1 << 10
	// maxTail is how many bytes of the end of the output are kept in memory, whatever the limit.
	maxTail = 64 << 10
	// markerSpace is reserved for the line that says where output was left out.
	markerSpace = 128
)

// File is a command's output file. It is only ever appended to, and never exceeds its size limit. If the
// output is larger, the file gets its start (the head), a marker line, and its end (the tail).
// A File is safe for concurrent use.
type File struct {
	Path string

	mu    sync.Mutex
	file  *os.File
	lock  *flock.Flock
	limit int64
	// headSpace is how many more bytes may be written before the head is full.
	headSpace int64
	// overflow counts the bytes that did not fit in the head.
	overflow int64
	// tail holds at least the last maxTail bytes of the output, or all of it if there is less.
	tail []byte
	// writeErr is the first write error. Nothing is written after it.
	writeErr error
}

// Create creates and locks a task's file, which must not exist. The limit must be at least [MinLimit].
func (d Dir) Create(taskID string, limit int64) (*File, error) {
	path := d.path(taskID)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{
		Path:      path,
		file:      file,
		lock:      lock,
		limit:     limit,
		headSpace: limit - tailSpace(limit) - markerSpace,
	}, nil
}

// tailSpace returns how much of a file's size limit is reserved for the tail.
func tailSpace(limit int64) int64 { return min(maxTail, limit/4) }

// Write never fails, so that a full disk does not end the command. [File.Finish] reports any failure.
func (f *File) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	headSize := min(int64(len(data)), f.headSpace)
	f.appendToFile(data[:headSize])
	f.headSpace -= headSize
	f.overflow += int64(len(data)) - headSize
	f.appendToTail(data)
	return len(data), nil
}

// appendToFile writes to the file, unless an earlier write has failed.
func (f *File) appendToFile(data []byte) {
	if f.writeErr == nil && len(data) > 0 {
		_, f.writeErr = f.file.Write(data)
	}
}

// appendToTail lets the tail grow to several times maxTail before trimming it, so that few writes copy it.
func (f *File) appendToTail(data []byte) {
	f.tail = append(f.tail, lastBytes(data, maxTail)...)
	if len(f.tail) > 4*maxTail {
		kept := copy(f.tail, lastBytes(f.tail, maxTail))
		f.tail = f.tail[:kept]
	}
}

// lastBytes returns the last n bytes of data, or all of it if it is shorter.
func lastBytes(data []byte, n int64) []byte { return data[max(int64(len(data))-n, 0):] }

// Finish appends the end of the output, if that did not fit in the head. It returns the last 64 KiB of the
// output and, if the file lacks any output, the reason. It must be called only once. Later writes reach
// the file only while the head has space.
func (f *File) Finish() (tail, loss string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	end := lastBytes(f.tail, min(f.overflow, tailSpace(f.limit)))
	omitted := f.overflow - int64(len(end))
	if omitted > 0 {
		loss = fmt.Sprintf("%s bytes are left out, to keep the file within %s", humanize.Comma(omitted), humanize.IBytes(uint64(f.limit)))
		f.appendToFile([]byte("\n[tasklog: " + loss + "]\n"))
	}
	f.appendToFile(end)
	if f.writeErr != nil {
		loss = f.writeErr.Error()
	}
	return string(lastBytes(f.tail, maxTail)), loss
}

// Close closes the file and releases its lock.
func (f *File) Close() error { return errors.Join(f.file.Close(), f.lock.Close()) }
