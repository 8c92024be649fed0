package claude

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/compressed"
)

// A config folder is laid out like this, with S for a session's id and W for a workflow run's.
// A file under projects may have been compressed since, and then has a further suffix.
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

// role is the purpose of a file within its session. Files are read in the order of their roles, so that
// the launch of a task is seen before the files that the task wrote.
type role int

const (
	mainTranscript role = iota
	subagentTranscript
	workflowTranscript
	workflowJournal
	workflowFinalFile
	workflowScript
	noRole
)

// rolePatterns match paths that are relative to a session's folder.
var rolePatterns = map[role]string{
	subagentTranscript: "subagents/agent-*.jsonl",
	workflowTranscript: "subagents/workflows/*/agent-*.jsonl",
	workflowJournal:    "subagents/workflows/*/journal.jsonl",
	workflowFinalFile:  "workflows/*.json",
	workflowScript:     "workflows/scripts/*.js",
}

// sessionFile is one of a session's files.
type sessionFile struct {
	*decode.File
	// name is the file's path from the project's folder. It identifies the file in a checkpoint.
	name string
	role role
}

// fileVersion changes whenever its file is written. The zero value stands for a missing file.
type fileVersion struct {
	size int64
	// modified is in nanoseconds since 1970.
	modified int64
}

func (f sessionFile) version() fileVersion { return fileVersion{size: f.Size, modified: f.Modified} }

// sessionFolder returns the folder that holds the other files of a transcript's session.
func sessionFolder(transcript string) string {
	return strings.TrimSuffix(compressed.TrimSuffix(transcript), transcriptExt)
}

// projectsFolderOf returns the folder that holds a transcript's project.
func projectsFolderOf(transcript string) string { return filepath.Dir(filepath.Dir(transcript)) }

// roleOf returns the role that the file at path has in a transcript's session.
func roleOf(transcript, path string) role {
	if path == transcript {
		return mainTranscript
	}
	relative := strings.TrimPrefix(compressed.TrimSuffix(path), sessionFolder(transcript)+"/")
	for role, pattern := range rolePatterns {
		if matches, _ := filepath.Match(pattern, relative); matches {
			return role
		}
	}
	return noRole
}

// classify returns the listed files that have a role in a transcript's session, in the order in which to read
// them. It also keeps the entries that could not be listed, so that their errors are reported. It leaves out
// a compressed copy of a file that is still there, because the copy may be older.
func classify(transcript string, listed []*decode.File) []sessionFile {
	isListed := make(map[string]bool, len(listed))
	for _, entry := range listed {
		isListed[entry.Path] = true
	}
	var files []sessionFile
	for _, entry := range listed {
		if isCopyOfListed(entry.Path, isListed) {
			continue
		}
		file := sessionFile{
			File: entry,
			name: strings.TrimPrefix(entry.Path, filepath.Dir(transcript)),
			role: roleOf(transcript, entry.Path),
		}
		if file.role != noRole || file.Err != nil {
			files = append(files, file)
		}
	}
	slices.SortStableFunc(files, func(a, b sessionFile) int { return int(a.role - b.role) })
	return files
}

// isCopyOfListed reports whether a file is compressed, and a listed file has its name without the suffix.
func isCopyOfListed(path string, listed map[string]bool) bool {
	return compressed.HasSuffix(path) && listed[compressed.TrimSuffix(path)]
}

// listSessionFiles returns the files of a transcript's session as they are now.
func listSessionFiles(transcript string) []sessionFile {
	var listed []*decode.File
	for _, root := range []string{transcript, sessionFolder(transcript)} {
		// Either may be missing, and then it has nothing to read.
		found, _ := decode.ListFiles([]string{root})
		listed = append(listed, found...)
	}
	return classify(transcript, listed)
}

// GroupSessions sorts the files that belong to Claude Code's sessions into those sessions, and returns the
// other files separately. It makes the paths of the sessions' files absolute.
func GroupSessions(listed []*decode.File) (sessions []*Session, others []*decode.File) {
	absolute := make([]string, len(listed))
	isListed := make(map[string]bool, len(listed))
	for i, file := range listed {
		absolute[i], _ = filepath.Abs(file.Path) // Without a working folder, the file cannot be opened either.
		isListed[absolute[i]] = true
	}
	byFolder := map[string]*Session{}
	for _, path := range absolute {
		if !isCopyOfListed(path, isListed) && isMainTranscript(path) && byFolder[sessionFolder(path)] == nil {
			session := &Session{path: path}
			byFolder[sessionFolder(path)] = session
			sessions = append(sessions, session)
		}
	}

	members := map[*Session][]*decode.File{}
	for i, file := range listed {
		session := owningSession(byFolder, absolute[i])
		if session == nil {
			others = append(others, file)
			continue
		}
		file.Path = absolute[i]
		members[session] = append(members[session], file)
	}

	for _, session := range sessions {
		session.files = classify(session.path, members[session])
		// If the user named the transcript itself, its folder has not been listed yet.
		if transcript := session.files[0]; !transcript.Found {
			session.files = listSessionFiles(session.path)
		}
	}
	return sessions, others
}

// owningSession returns the session to which a file belongs, or nil if there is none.
func owningSession(byFolder map[string]*Session, path string) *Session {
	folder := sessionFolder(path)
	for byFolder[folder] == nil {
		parent := filepath.Dir(folder)
		if parent == folder {
			return nil
		}
		folder = parent
	}
	session := byFolder[folder]
	// If Claude Code did not name the transcript, a folder of the same name may hold unrelated files.
	if !hasSessionName(session.path) && roleOf(session.path, path) == noRole {
		return nil
	}
	return session
}
