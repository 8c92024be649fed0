package index

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// origin is where a run worked, and for whom. Runs share its strings, and a row takes that of its runs.
type origin struct{ folder, commit, branch, user string }

// shared returns an equal origin whose strings are shared with other runs.
func (o origin) shared() origin {
	share := func(text string) string { return unique.Make(text).Value() }
	return origin{folder: share(o.folder), commit: share(o.commit), branch: share(o.branch), user: share(o.user)}
}

// origin returns the first of each value among the row's runs, which are those of the task's view. Only the
// branch is the row's own, because a run may move to another after the task's launch.
func (r *row) origin() origin {
	first := origin{branch: r.branch()}
	for _, run := range r.runs.all {
		first.folder = cmp.Or(first.folder, run.origin.folder)
		first.commit = cmp.Or(first.commit, run.origin.commit)
		first.user = cmp.Or(first.user, run.origin.user)
	}
	return first
}

// separators divide a path. A log may hold the paths of any system.
const separators = `/\`

// maxFolders bounds the folders of one filter, because each row is compared with all of them.
const maxFolders = 64

// OriginFilter is the Folder, Commit, Branch and User of a filter, checked and compiled.
type OriginFilter struct {
	// paths and exactPaths have no separator at their end, so the root is "".
	paths, exactPaths, names []string
	commitPrefix             string
	branch, user             string
}

// NewOriginFilter returns an error for a folder or a commit that no run can have.
func NewOriginFilter(folders []string, commit, branch, user string) (OriginFilter, error) {
	f := OriginFilter{commitPrefix: strings.ToLower(commit), branch: branch, user: user}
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
func (f *OriginFilter) matchesAll() bool {
	return f.matchesAnyFolder() && f.commitPrefix == "" && f.branch == "" && f.user == ""
}

func (f *OriginFilter) matchesAnyFolder() bool {
	return len(f.paths)+len(f.exactPaths)+len(f.names) == 0
}

// MatchesTask reports whether a task passes.
func (f *OriginFilter) MatchesTask(task *tasklog.Task) bool {
	return f.matches(origin{folder: task.Folder, commit: task.Commit, branch: task.Branch, user: task.User})
}

func (f *OriginFilter) matches(o origin) bool {
	return strings.HasPrefix(o.commit, f.commitPrefix) &&
		(f.branch == "" || f.branch == o.branch) &&
		(f.user == "" || f.user == o.user) &&
		(f.matchesAnyFolder() || f.matchesFolder(o.folder))
}

func (f *OriginFilter) matchesRow(r *row) bool {
	return f.matchesAll() || f.matches(r.origin())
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
