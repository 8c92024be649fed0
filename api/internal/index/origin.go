package index

import (
	"slices"
	"strings"
	"unique"

	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// origin is where a run worked. Runs share its strings, and a row has none of its own, but takes that of its runs.
type origin struct{ folder, commit string }

func newOrigin(folder, commit string) origin {
	return origin{folder: unique.Make(folder).Value(), commit: unique.Make(commit).Value()}
}

// origin returns the first folder and the first commit among the row's runs, which are those of the task's view.
func (r *row) origin() origin {
	var first origin
	for _, run := range r.runs.all {
		if first.folder == "" {
			first.folder = run.origin.folder
		}
		if first.commit == "" {
			first.commit = run.origin.commit
		}
	}
	return first
}

// separators divide a path. A log may hold the paths of any system.
const separators = `/\`

// maxFolders bounds the folders of one filter, because each row is compared with all of them.
const maxFolders = 64

// OriginFilter is the Folder and the Commit of a filter, checked and compiled.
type OriginFilter struct {
	// paths and exactPaths have no separator at their end, so the root is "".
	paths, exactPaths, names []string
	commitPrefix             string
}

// NewOriginFilter returns an error for a folder or a commit that no run can have.
func NewOriginFilter(folders []string, commit string) (OriginFilter, error) {
	f := OriginFilter{commitPrefix: strings.ToLower(commit)}
	if strings.Trim(f.commitPrefix, "0123456789abcdef") != "" {
		return f, protocol.ErrInvalid.Withf("%.40q is not the start of a commit's hash; `git rev-parse` gives that", commit)
	}
	if len(folders) > maxFolders {
		return f, protocol.ErrInvalid.Withf("a filter can have at most %d folders", maxFolders)
	}
	for _, folder := range folders {
		isName := !strings.ContainsAny(folder, separators) && !slices.Contains([]string{"", ".", ".."}, folder)
		parent, isExact := strings.CutSuffix(folder, "/.")
		switch {
		case isAbsolute(folder) && isExact:
			f.exactPaths = append(f.exactPaths, strings.TrimRight(parent, separators))
		case isAbsolute(folder):
			f.paths = append(f.paths, strings.TrimRight(folder, separators))
		case isName:
			f.names = append(f.names, folder)
		default:
			return f, protocol.ErrInvalid.Withf("the folder %.80q is neither an absolute path nor a project's name", folder)
		}
	}
	return f, nil
}

// isAbsolute reports whether a path starts at a root or at a drive.
func isAbsolute(path string) bool {
	hasDrive := len(path) > 2 && path[1] == ':' && startsWithSeparator(path[2:])
	return hasDrive || startsWithSeparator(path)
}

func startsWithSeparator(path string) bool { return path != "" && (path[0] == '/' || path[0] == '\\') }

// matchesAll reports whether the filter asks for nothing.
func (f *OriginFilter) matchesAll() bool { return f.matchesAnyFolder() && f.commitPrefix == "" }

func (f *OriginFilter) matchesAnyFolder() bool {
	return len(f.paths)+len(f.exactPaths)+len(f.names) == 0
}

// Matches reports whether a task or a run with this folder and commit passes.
func (f *OriginFilter) Matches(folder, commit string) bool {
	return strings.HasPrefix(commit, f.commitPrefix) && (f.matchesAnyFolder() || f.matchesFolder(folder))
}

func (f *OriginFilter) matchesRow(r *row) bool {
	if f.matchesAll() {
		return true
	}
	origin := r.origin()
	return f.Matches(origin.folder, origin.commit)
}

func (f *OriginFilter) matchesFolder(folder string) bool {
	if folder == "" {
		return false
	}
	for _, path := range f.paths {
		rest, isUnder := strings.CutPrefix(folder, path)
		if isUnder && (rest == "" || startsWithSeparator(rest)) {
			return true
		}
	}
	folder = strings.TrimRight(folder, separators)
	if slices.Contains(f.exactPaths, folder) {
		return true
	}
	if len(f.names) == 0 {
		return false
	}
	return slices.Contains(f.names, folder[strings.LastIndexAny(folder, separators)+1:])
}
