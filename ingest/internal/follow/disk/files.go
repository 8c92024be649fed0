package disk

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// sessionFile is one of a session's files.
type sessionFile struct {
	*decode.File
	// key is the file's path from the folder of the main file. It identifies the file in a checkpoint.
	key string
	// name is the file's [source.File.Name].
	name string
	// rank is the file's place in the order of reading: mainRank, an index of the layout's SideFiles, or their
	// number for a file that is none of them.
	rank int
	// dialect is nil if the file is not recorded.
	dialect *source.Dialect
}

const mainRank = -1

// fileVersion changes whenever its file is written. The zero value stands for a missing file.
type fileVersion struct {
	size int64
	// modified is in nanoseconds since 1970.
	modified int64
}

func (f sessionFile) version() fileVersion { return fileVersion{size: f.Size, modified: f.Modified} }

func (f sessionFile) forLinker() source.File { return source.File{Path: f.Path, Name: f.name} }

// sideFolder returns the folder that holds the side files of a main file.
func sideFolder(main string) string { return strings.TrimSuffix(compressed.TrimSuffix(main), ".jsonl") }

// describe returns what a listed file is to the session, and whether the layout has a place for it.
func (s *Session) describe(listed *decode.File) (file sessionFile, belongs bool) {
	file = sessionFile{File: listed, key: strings.TrimPrefix(listed.Path, filepath.Dir(s.path))}
	if listed.Path == s.path {
		file.rank = mainRank
		file.dialect = s.layout.Main
		return file, true
	}
	file.name = strings.TrimPrefix(compressed.TrimSuffix(listed.Path), sideFolder(s.path)+"/")
	for _, kind := range s.layout.SideFiles {
		if matches, _ := filepath.Match(kind.Pattern, file.name); matches {
			file.dialect = kind.Dialect
			return file, true
		}
		file.rank++
	}
	return file, false
}

// setFiles keeps the listed files that belong to the session, in the order in which to read them. It also keeps
// the entries that could not be listed, so that their errors are reported. It leaves out a compressed copy of
// a file that is still there, because the copy may be older.
func (s *Session) setFiles(listed []*decode.File) {
	isListed := make(map[string]bool, len(listed))
	for _, entry := range listed {
		isListed[entry.Path] = true
	}
	s.files = nil
	for _, entry := range listed {
		if isCopyOfListed(entry.Path, isListed) {
			continue
		}
		if file, belongs := s.describe(entry); belongs || file.Err != nil {
			s.files = append(s.files, file)
		}
	}
	slices.SortStableFunc(s.files, func(a, b sessionFile) int { return a.rank - b.rank })
}

// isCopyOfListed reports whether a file is compressed, and a listed file has its name without the suffix.
func isCopyOfListed(path string, listed map[string]bool) bool {
	return compressed.HasSuffix(path) && listed[compressed.TrimSuffix(path)]
}

// listFiles looks at the session's files as they are now.
func (s *Session) listFiles() { s.setFiles(listExisting(s.path, sideFolder(s.path))) }

// listExisting is like [decode.ListFiles], but a path that is missing just has nothing to read.
func listExisting(paths ...string) []*decode.File {
	var listed []*decode.File
	for _, path := range paths {
		found, _ := decode.ListFiles([]string{path})
		listed = append(listed, found...)
	}
	return listed
}

// GroupSessions sorts the files that belong to sessions of any of the layouts into those sessions, and returns
// the other files separately. It makes the paths of the sessions' files absolute.
func GroupSessions(layouts []*source.Layout, listed []*decode.File) (sessions []*Session, others []*decode.File) {
	absolute := make([]string, len(listed))
	isListed := make(map[string]bool, len(listed))
	for i, file := range listed {
		absolute[i], _ = filepath.Abs(file.Path) // Without a working folder, the file cannot be opened either.
		isListed[absolute[i]] = true
	}
	byFolder := map[string]*Session{}
	for _, path := range absolute {
		if isCopyOfListed(path, isListed) || byFolder[sideFolder(path)] != nil {
			continue
		}
		if layout := layoutOfMain(layouts, path); layout != nil {
			session := newSession(layout, path)
			byFolder[sideFolder(path)] = session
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
		session.setFiles(members[session])
		// If the user named the main file itself, its folder has not been listed yet.
		if main := session.files[0]; !main.Found {
			session.listFiles()
		}
	}
	return sessions, others
}

// layoutOfMain returns the layout in which a file is a main file, or nil. It opens the file only if the path
// leaves a doubt, so that thousands are checked quickly.
func layoutOfMain(layouts []*source.Layout, path string) *source.Layout {
	var candidates []*source.Layout
	for _, layout := range layouts {
		id, certain := layout.Identify(compressed.TrimSuffix(path))
		if certain {
			return layout
		}
		if id != "" {
			candidates = append(candidates, layout)
		}
	}
	for _, layout := range candidates {
		if (host{}).DialectOf(path) == layout.Main {
			return layout
		}
	}
	return nil
}

// owningSession returns the session to which a file belongs, or nil if there is none.
func owningSession(byFolder map[string]*Session, path string) *Session {
	folder := sideFolder(path)
	for byFolder[folder] == nil {
		parent := filepath.Dir(folder)
		if parent == folder {
			return nil
		}
		folder = parent
	}
	session := byFolder[folder]
	if source.IsUUID(session.id) {
		return session
	}
	// The agent did not name the main file, so a folder of the same name may hold unrelated files.
	if _, belongs := session.describe(&decode.File{Path: path}); !belongs {
		return nil
	}
	return session
}
