package disk

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// maxDetectLines is how many lines of a file are searched for one that shows its dialect.
const maxDetectLines = 100

// host is this machine, as a [source.Host].
type host struct{}

func (host) IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (host) List(folder string) []source.File {
	entries, _ := os.ReadDir(folder)
	files := make([]source.File, len(entries))
	for i, entry := range entries {
		files[i] = source.File{Path: filepath.Join(folder, entry.Name()), Name: compressed.TrimSuffix(entry.Name())}
	}
	return files
}

// isRegular reports whether a file is safe to look into. A pipe is not, because it can be read only once.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (host) ReadFile(path string, limit int64) []byte {
	if !isRegular(path) {
		return nil
	}
	data, err := compressed.ReadFile(path, limit+1)
	if err != nil || int64(len(data)) > limit {
		return nil
	}
	return data
}

func (host) FirstFrame(path string) wire.Object {
	if !isRegular(path) {
		return nil
	}
	file, err := compressed.Open(path, io.Discard)
	if err != nil {
		return nil
	}
	defer file.Close()
	piece, _ := frames.NewReader(file).Next() // A line that cannot be read is no object.
	frame, _ := wire.Parse(piece.Text)
	return frame
}

func (host) DialectOf(path string) *source.Dialect {
	if !isRegular(path) {
		return nil
	}
	// An error is reported when the file is imported.
	const firstLineLimit = 4096
	start, _ := compressed.ReadFile(path, firstLineLimit)

	// The first line is nearly always enough, and reading it directly costs far less than a frames.Reader.
	firstLine, _, _ := bytes.Cut(start, []byte("\n"))
	if dialect := dialectOfLine(firstLine); dialect != nil {
		return dialect
	}
	file, err := compressed.Open(path, io.Discard)
	if err != nil {
		return nil
	}
	defer file.Close()
	reader := frames.NewReader(frames.AsUTF8(file))
	for range maxDetectLines {
		piece, err := reader.Next()
		if err != nil {
			break
		}
		if dialect := dialectOfLine(piece.Text); dialect != nil {
			return dialect
		}
	}
	return nil
}

func dialectOfLine(line []byte) *source.Dialect {
	row, _ := wire.Parse(frames.Find(line))
	dialect, _ := registry.Recognize(row)
	return dialect
}
