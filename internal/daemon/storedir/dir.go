// Package storedir reads and mends the files of the private daemon's NATS server.
//
// Left alone, NATS cuts a block off at its first bad record, ignores a stream whose metadata is damaged,
// and appends plain records to a compressed block. So the daemon calls [Dir.Mend] before it starts the
// server. Afterwards every record that could be read is in a sound, uncompressed block, and the bytes of
// the log that could not be read are kept in another folder.
//
// The package knows the file layout of NATS 2.15. Its tests run against the real server, so an upgrade
// that changes the layout fails them. It touches only tasklog's own streams.
package storedir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Dir is the store folder of a server without accounts.
type Dir string

// streamDir is the folder of one stream.
type streamDir string

func (d Dir) stream(name string) streamDir {
	return streamDir(filepath.Join(string(d), "jetstream", "$G", "streams", name))
}

// streams returns the folders of tasklog's streams.
func (d Dir) streams() ([]streamDir, error) {
	entries, err := readDir(string(d.stream("")))
	var streams []streamDir
	for _, entry := range entries {
		if name := entry.Name(); name == eventlog.Stream || strings.HasPrefix(name, eventlog.Stream+"_") {
			streams = append(streams, d.stream(name))
		}
	}
	return streams, err
}

// readDir takes a folder that is missing for an empty one.
func readDir(path string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// Fingerprint returns a text that changes when a file of the store is written, cut or deleted, and the
// size of those files.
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

func (s streamDir) name() string { return filepath.Base(string(s)) }

func (s streamDir) path(names ...string) string {
	return filepath.Join(string(s), filepath.Join(names...))
}

// block is one file of a stream's messages.
type block struct {
	stream streamDir
	number int
}

func (b block) path() string { return b.stream.path("msgs", strconv.Itoa(b.number)+".blk") }

// blocks returns the stream's blocks, oldest first.
func (s streamDir) blocks() ([]block, error) {
	entries, err := readDir(s.path("msgs"))
	var blocks []block
	for _, entry := range entries {
		digits, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if number, err := strconv.Atoi(digits); isBlock && err == nil {
			blocks = append(blocks, block{s, number})
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(a.number, b.number) })
	return blocks, err
}

// read returns what the block holds, and whether it is compressed. The contents are good until buffer
// is used again.
func (b block) read(buffer *bytes.Buffer) (c contents, compressed bool, err error) {
	file, err := os.Open(b.path())
	if err != nil {
		return contents{}, false, err
	}
	defer file.Close()
	buffer.Reset()
	if _, err := buffer.ReadFrom(file); err != nil {
		return contents{}, false, err
	}
	data := buffer.Bytes()
	compressed = isCompressed(data)
	if compressed {
		data = decompress(data)
	}
	return parseBlock(data, blockChecksum(b.stream.name(), b.number)), compressed, nil
}

// write replaces the block's records in one step.
func (b block) write(records []record) error {
	if err := b.stream.removeIndex(); err != nil {
		return err
	}
	if len(records) == 0 {
		return os.Remove(b.path())
	}
	return writeFile(b.path(), slices.Concat(records...))
}

// removeIndex makes NATS read every block at its next start, rather than trust its summary of them.
func (s streamDir) removeIndex() error { return os.RemoveAll(s.path("msgs", "index.db")) }

// writeFile stages a file in its own folder, so that no copy of a run is ever left outside the home.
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
