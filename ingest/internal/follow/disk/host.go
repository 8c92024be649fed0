package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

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

// These index the fields of /proc/PID/stat that follow the program's name.
const (
	statState     = 0
	statStartTime = 19
)

func (host) IsRunning(pid int, start string) bool {
	if err := syscall.Kill(pid, 0); errors.Is(err, syscall.ESRCH) {
		return false
	}
	// Only Linux can tell more than that the pid is in use.
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return true
	}
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	fields := strings.Fields(string(afterName))
	if len(fields) <= statStartTime {
		return true
	}
	isZombie := fields[statState] == "Z"
	pidReused := start != "" && start != fields[statStartTime]
	return !isZombie && !pidReused
}
