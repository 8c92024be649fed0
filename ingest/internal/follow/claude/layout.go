// Package claude records the sessions that Claude Code keeps on disk, once or as they go on.
//
// The files are their own spool: whatever the log has not taken is read again. What is remembered
// between processes only saves work, and losing it changes no view.
package claude

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// A config folder is laid out like this, with S for a session's id and W for a workflow run's.
//
//	sessions/PID.json
//	projects/PROJECT/S.jsonl
//	projects/PROJECT/S/subagents/agent-ID.jsonl
//	projects/PROJECT/S/subagents/workflows/W/agent-ID.jsonl
//	projects/PROJECT/S/subagents/workflows/W/journal.jsonl
//	projects/PROJECT/S/workflows/W.json
//	projects/PROJECT/S/workflows/scripts/NAME-W.js
const (
	projectsFolder  = "projects"
	processesFolder = "sessions"
	transcriptExt   = ".jsonl"
)

// role is what a file is to its session. Files are read in this order, launches before their effects.
type role int

const (
	mainTranscript role = iota
	subagentTranscript
	workflowTranscript
	journal
	finalFile
	script
	noRole
)

var rolePatterns = map[role]string{
	subagentTranscript: "subagents/agent-*.jsonl",
	workflowTranscript: "subagents/workflows/*/agent-*.jsonl",
	journal:            "subagents/workflows/*/journal.jsonl",
	finalFile:          "workflows/*.json",
	script:             "workflows/scripts/*.js",
}

// file is one of a session's files. Its name is its path from the project's folder.
type file struct {
	*decode.File
	name string
	role role
}

func folderOf(transcript string) string { return strings.TrimSuffix(transcript, transcriptExt) }

func roleOf(transcript, path string) role {
	if path == transcript {
		return mainTranscript
	}
	for role, pattern := range rolePatterns {
		if matches, _ := filepath.Match(pattern, strings.TrimPrefix(path, folderOf(transcript)+"/")); matches {
			return role
		}
	}
	return noRole
}

// classify returns those of a session's files that have a role, in the order in which to read them.
func classify(transcript string, listed []*decode.File) []file {
	var files []file
	for _, f := range listed {
		found := file{f, strings.TrimPrefix(f.Path, filepath.Dir(transcript)), roleOf(transcript, f.Path)}
		if found.role != noRole || f.Err != nil {
			files = append(files, found)
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return int(a.role - b.role) })
	return files
}

// list returns a session's files as they are now.
func list(transcript string) []file {
	var listed []*decode.File
	for _, root := range []string{transcript, folderOf(transcript)} {
		// Either may be missing, and then there is nothing in it to read.
		found, _ := decode.ListFiles([]string{root})
		listed = append(listed, found...)
	}
	return classify(transcript, listed)
}

// namedAsProject reports whether a folder's name is a path with dashes for its slashes.
func namedAsProject(folder string) bool {
	name := filepath.Base(folder)
	return strings.HasPrefix(name, "-") || len(name) > 2 && name[1:3] == "--"
}

// namedAsSession reports whether a transcript's name has the outline of a UUID.
func namedAsSession(path string) bool {
	id := filepath.Base(folderOf(path))
	return len(id) == 36 && id[8] == '-' && id[13] == '-' && id[18] == '-' && id[23] == '-'
}

// maxOpening is how many lines may come before the one that shows a file's dialect.
const maxOpening = 100

// dialectOf returns the dialect of a file, or nil if its first lines do not tell. A file that is
// named and placed as Claude Code does it is not opened, which keeps a look at thousands quick.
func dialectOf(path string) *source.Dialect {
	if namedAsSession(path) && namedAsProject(filepath.Dir(path)) {
		return claude.Transcript
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // a pipe can be read only once
	}
	file, err := os.Open(path)
	if err != nil {
		return nil // whoever reads it next tells the error
	}
	defer file.Close()
	// The first line nearly always tells, and a reader of frames costs far more than this.
	first, _, _ := bytes.Cut(readAt(file, 0, 4096), []byte("\n"))
	if found := recognize(first); found != nil {
		return found
	}
	reader := frames.NewReader(frames.Decode(file))
	for range maxOpening {
		piece, err := reader.Next()
		if err != nil {
			break
		}
		if found := recognize(piece.Text); found != nil {
			return found
		}
	}
	return nil
}

func recognize(line []byte) *source.Dialect {
	row, _ := wire.Parse(frames.Find(line))
	found, _ := registry.Recognize(row)
	return found
}

// isTranscript reports whether a file is a session's own transcript, wherever it has been put.
func isTranscript(path string) bool {
	name := filepath.Base(path)
	isSideFile := strings.Contains(path, "/subagents/") && (strings.HasPrefix(name, "agent-") || name == "journal.jsonl")
	return strings.HasSuffix(name, transcriptExt) && !isSideFile && dialectOf(path) == claude.Transcript
}

// holds reports whether anything right inside a folder passes a test.
func holds(folder string, test func(path string) bool) bool {
	entries, _ := os.ReadDir(folder) // what is no folder holds nothing
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return test(filepath.Join(folder, entry.Name())) })
}

func isProject(folder string) bool { return holds(folder, isTranscript) }

// isConfigFile reports whether a name is one that only a config folder has.
func isConfigFile(path string) bool {
	return slices.Contains([]string{".claude.json", ".credentials.json", "history.jsonl", "shell-snapshots"}, filepath.Base(path))
}

// Projects returns the projects folder of a config folder, and any other path as it is.
// The rest of a config folder holds no tasks, and some of it is nobody else's business.
func Projects(path string) string {
	projects := filepath.Join(path, projectsFolder)
	if info, err := os.Stat(projects); err != nil || !info.IsDir() {
		return path
	}
	// People keep other things under "projects" too.
	isOwn := func(folder string) bool { return namedAsProject(folder) && isProject(folder) }
	if filepath.Base(path) == ".claude" || holds(path, isConfigFile) || holds(projects, isOwn) {
		return projects
	}
	return path
}

// locate returns the folder to follow, given a config folder, a projects folder or one project's,
// and the projects folder that it is or is in.
func locate(folder string) (root, projects string) {
	inner := filepath.Join(folder, projectsFolder)
	switch {
	case Projects(folder) == inner:
		return inner, inner
	case filepath.Base(folder) == projectsFolder:
		return folder, folder
	case isProject(folder):
		return folder, filepath.Dir(folder)
	case holds(folder, isProject) || holds(folder, namedAsProject):
		return folder, folder
	case namedAsProject(folder):
		return folder, filepath.Dir(folder)
	}
	return inner, inner // it is made with the first session
}

// Group takes out of a list of files those that are Claude Code's sessions, and returns the others.
func Group(listed []*decode.File) (sessions []*Session, others []*decode.File) {
	absolute := make([]string, len(listed))
	byFolder := map[string]*Session{}
	for i, f := range listed {
		path, _ := filepath.Abs(f.Path) // without a working folder, the file cannot be opened either
		if absolute[i] = path; isTranscript(path) && byFolder[folderOf(path)] == nil {
			byFolder[folderOf(path)] = &Session{path: path}
			sessions = append(sessions, byFolder[folderOf(path)])
		}
	}
	members := map[*Session][]*decode.File{}
	for i, f := range listed {
		folder := folderOf(absolute[i])
		for byFolder[folder] == nil && folder != filepath.Dir(folder) {
			folder = filepath.Dir(folder)
		}
		// A folder that merely shares a transcript's name may hold anything.
		s := byFolder[folder]
		if s != nil && (namedAsSession(s.path) || roleOf(s.path, absolute[i]) != noRole) {
			f.Path = absolute[i]
			members[s] = append(members[s], f)
		} else {
			others = append(others, f)
		}
	}
	for _, s := range sessions {
		// A transcript that was named by itself brings its folder along.
		if s.files = classify(s.path, members[s]); !s.files[0].Found {
			s.files = list(s.path)
		}
	}
	return sessions, others
}

// ConfigFolder returns the folder that was named or, if that is empty, Claude Code's own config folder.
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
