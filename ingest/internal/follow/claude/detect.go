package claude

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// maxDetectLines is how many lines of a file are searched for one that shows its dialect.
const maxDetectLines = 100

// ConfigFolder returns the named folder or, if the name is empty, Claude Code's own config folder.
// It fails if the folder does not exist.
func ConfigFolder(named string) (string, error) {
	folder := cmp.Or(named, os.Getenv("CLAUDE_CONFIG_DIR"))
	if folder == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("name Claude Code's config folder: %w", err)
		}
		folder = filepath.Join(home, ".claude")
	}
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no folder %s; start Claude Code once, or name its config folder", folder)
	}
	return folder, nil
}

// ImportRoot returns the path to search when a user imports path. For a config folder that is its projects
// folder, because the rest has no tasks and some of it is private. Any other path is returned as it is.
func ImportRoot(path string) string {
	if isConfigFolder(path) {
		return filepath.Join(path, projectsFolder)
	}
	return path
}

// isConfigFolder reports whether path is a config folder that has a projects folder.
func isConfigFolder(path string) bool {
	projects := filepath.Join(path, projectsFolder)
	if info, err := os.Stat(projects); err != nil || !info.IsDir() {
		return false
	}
	// People keep other things under "projects" too, so a second sign is needed.
	isClaudeProject := func(folder string) bool { return hasProjectName(folder) && isProject(folder) }
	return filepath.Base(path) == ".claude" || anyEntry(path, isConfigFile) || anyEntry(projects, isClaudeProject)
}

// followRoot takes a config folder, a projects folder or one project's folder. It returns the folder to follow,
// and the projects folder, which is either the same or its parent.
func followRoot(folder string) (root, projects string) {
	inner := filepath.Join(folder, projectsFolder)
	switch {
	case isConfigFolder(folder):
		return inner, inner
	case filepath.Base(folder) == projectsFolder:
		return folder, folder
	case isProject(folder):
		return folder, filepath.Dir(folder)
	case anyEntry(folder, isProject) || anyEntry(folder, hasProjectName):
		return folder, folder
	case hasProjectName(folder):
		return folder, filepath.Dir(folder)
	default:
		// This is taken for a new config folder. Claude Code creates its projects folder with the first session.
		return inner, inner
	}
}

// anyEntry reports whether any direct entry of a folder passes a test. It is false if the folder cannot be read.
func anyEntry(folder string, test func(path string) bool) bool {
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return test(filepath.Join(folder, entry.Name())) })
}

func isProject(folder string) bool { return anyEntry(folder, isMainTranscript) }

// isConfigFile reports whether a file has a name that occurs only in a config folder.
func isConfigFile(path string) bool {
	return slices.Contains([]string{".claude.json", ".credentials.json", "history.jsonl", "shell-snapshots"}, filepath.Base(path))
}

// hasProjectName reports whether a folder's name is an absolute path with dashes for its separators,
// such as -home-me-app or C--app.
func hasProjectName(folder string) bool {
	name := filepath.Base(folder)
	startsWithDrive := len(name) > 2 && name[1:3] == "--"
	return strings.HasPrefix(name, "-") || startsWithDrive
}

// hasSessionName reports whether a transcript's name has the shape of a UUID.
func hasSessionName(transcript string) bool {
	id := filepath.Base(sessionFolder(transcript))
	return len(id) == 36 && id[8] == '-' && id[13] == '-' && id[18] == '-' && id[23] == '-'
}

// isMainTranscript reports whether a file is a session's main transcript, even if it has been moved or renamed.
func isMainTranscript(path string) bool {
	name := filepath.Base(compressed.TrimSuffix(path))
	isSideFile := strings.Contains(path, "/subagents/") && (strings.HasPrefix(name, "agent-") || name == "journal.jsonl")
	return strings.HasSuffix(name, transcriptExt) && !isSideFile && detectDialect(path) == claude.Transcript
}

// detectDialect returns the dialect of a file, or nil if its first lines do not show one. A file with the name
// and the location that Claude Code gives a transcript is not opened, so that thousands are checked quickly.
func detectDialect(path string) *source.Dialect {
	if hasSessionName(path) && hasProjectName(filepath.Dir(path)) {
		return claude.Transcript
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // A pipe must be left unread, because it can be read only once.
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
