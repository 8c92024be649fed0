package storedir

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Dir is the store folder of a server without accounts.
type Dir string

// streamDir is the folder of one stream.
type streamDir string

// streamsPath returns the folder that holds the folders of all streams. $G is NATS's global account.
func (d Dir) streamsPath() string { return filepath.Join(string(d), "jetstream", "$G", "streams") }

func (d Dir) stream(name string) streamDir { return streamDir(filepath.Join(d.streamsPath(), name)) }

// streams returns the folders of tasklog's streams.
func (d Dir) streams() ([]streamDir, error) {
	entries, err := readDir(d.streamsPath())
	var streams []streamDir
	for _, entry := range entries {
		name := entry.Name()
		isTasklog := name == eventlog.Stream || strings.HasPrefix(name, eventlog.Stream+"_")
		if isTasklog {
			streams = append(streams, d.stream(name))
		}
	}
	return streams, err
}

// readDir is like [os.ReadDir], but treats a missing folder as an empty one.
func readDir(path string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// Fingerprint returns a string that changes when a file of the store is written, truncated or deleted,
// and the total size of the files.
func (d Dir) Fingerprint() (fingerprint string, size int64) {
	sum := fnv.New64a()
	// A file that cannot be listed is left out, which changes the fingerprint as it should.
	_ = fs.WalkDir(os.DirFS(string(d)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
			size += info.Size()
		}
		return nil
	})
	return strconv.FormatUint(sum.Sum64(), 16), size
}

// RemoveIndexes makes NATS read every block at its next start. After a failed write, the index that it
// saves counts a message that never reached the disk, which would then look like a loss.
func (d Dir) RemoveIndexes() error {
	streams, err := d.streams()
	for _, s := range streams {
		err = errors.Join(err, s.removeIndex())
	}
	return err
}

func (s streamDir) name() string { return filepath.Base(string(s)) }

func (s streamDir) path(names ...string) string {
	return filepath.Join(string(s), filepath.Join(names...))
}

// removeIndex makes NATS read every block at its next start, rather than trust its summary of them.
func (s streamDir) removeIndex() error { return os.RemoveAll(s.path("msgs", "index.db")) }

// writeFile replaces a file atomically. The temporary file is in the same folder, so that no copy of a run
// is ever left outside the home.
func writeFile(path string, data []byte) error {
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// removeLeftovers deletes the copies of blocks that an interrupted rewrite left, whether ours or the server's.
func (s streamDir) removeLeftovers() error {
	entries, err := readDir(s.path("msgs"))
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".tmp") {
			err = errors.Join(err, os.RemoveAll(s.path("msgs", name)))
		}
	}
	return err
}

// remove deletes the stream. NATS finishes the deletion of a folder whose name starts with a dot, so an
// interruption leaves no half of a stream.
func (s streamDir) remove() error {
	hidden := filepath.Join(filepath.Dir(string(s)), "."+s.name())
	if err := os.RemoveAll(hidden); err != nil {
		return err
	}
	if err := os.Rename(string(s), hidden); err != nil {
		return err
	}
	return os.RemoveAll(hidden)
}
