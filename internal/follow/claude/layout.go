// Package claude records the sessions that Claude Code keeps on disk, once or as they go on.
//
// The files are their own spool: whatever the log has not taken is read again. What is remembered
// between processes only saves work, and losing it changes no view.
package claude

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/dialect/claude"
	"github.com/tasklog-dev/tasklog/internal/frames"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/wire"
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
	*record.File
	name string
	role role
}

func folderOf(transcript string) string { return strings.TrimSuffix(transcript, transcriptExt) }

// classify returns those of a session's files that have a role, in the order in which to read them.
func classify(transcript string, listed []*record.File) []file {
	var files []file
	for _, f := range listed {
		found := file{f, strings.TrimPrefix(f.Path, filepath.Dir(transcript)), noRole}
		if f.Path == transcript {
			found.role = mainTranscript
		}
		for role, pattern := range rolePatterns {
			if matches, _ := filepath.Match(pattern, strings.TrimPrefix(f.Path, folderOf(transcript)+"/")); matches {
				found.role = role
			}
		}
		if found.role != noRole || f.Err != nil {
			files = append(files, found)
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return int(a.role - b.role) })
	return files
}

// list returns a session's files as they are now.
func list(transcript string) []file {
	var listed []*record.File
	for _, root := range []string{transcript, folderOf(transcript)} {
		// Either may be missing, and then there is nothing in it to read.
		found, _ := record.ListFiles([]string{root})
		listed = append(listed, found...)
	}
	return classify(transcript, listed)
}

// isProject goes by the name, which is a working folder's path with dashes for its slashes.
func isProject(folder string) bool {
	name := filepath.Base(folder)
	return strings.HasPrefix(name, "-") || len(name) > 2 && name[1:3] == "--"
}

// isTranscript reports whether a path is that of a session's transcript in its project's folder.
// A project's folder may have been renamed, but people keep other things under "projects" too.
func isTranscript(path string) bool {
	project := filepath.Dir(path)
	switch {
	case !strings.HasSuffix(path, transcriptExt):
		return false
	case isProject(project):
		return true
	case filepath.Base(filepath.Dir(project)) != projectsFolder:
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false // it is then read as any other file, which tells the error
	}
	defer file.Close()
	first, _ := frames.NewReader(frames.Decode(file)).Next()
	row, _ := wire.Parse(first.Text)
	return claude.Transcript.Recognize(row)
}

// Projects returns the projects folder of a config folder, and any other path as it is.
// The rest of a config folder holds no tasks, and some of it is nobody else's business.
func Projects(path string) string {
	projects := filepath.Join(path, projectsFolder)
	if entries, err := os.ReadDir(projects); err == nil && (len(entries) == 0 || holdsProjects(entries)) {
		return projects
	}
	return path
}

func holdsProjects(entries []os.DirEntry) bool {
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isProject(entry.Name()) })
}

// Group takes out of a list of files those that are Claude Code's sessions, and returns the others.
func Group(listed []*record.File) (sessions []*Session, others []*record.File) {
	absolute := make([]string, len(listed))
	byFolder := map[string]*Session{}
	for i, f := range listed {
		path, _ := filepath.Abs(f.Path) // without a working folder, the file cannot be opened either
		if absolute[i] = path; isTranscript(path) && byFolder[folderOf(path)] == nil {
			byFolder[folderOf(path)] = &Session{path: path}
			sessions = append(sessions, byFolder[folderOf(path)])
		}
	}
	members := map[*Session][]*record.File{}
	for i, f := range listed {
		folder := folderOf(absolute[i])
		for byFolder[folder] == nil && folder != filepath.Dir(folder) {
			folder = filepath.Dir(folder)
		}
		if s := byFolder[folder]; s != nil {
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
