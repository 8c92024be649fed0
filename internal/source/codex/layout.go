package codex

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// A home is laid out like this, with T for a thread's id. A thread that was reverted goes on in a further
// rollout, whose name ends in T_ID.jsonl.
//
//	sessions/YYYY/MM/DD/rollout-TIME-T.jsonl
//	archived_sessions/rollout-TIME-T.jsonl
//	thread-writer-locks/T.lock
const (
	defaultHome    = ".codex"
	sessionsFolder = "sessions"
	archiveFolder  = "archived_sessions"
	locksFolder    = "thread-writer-locks"
	// dateDepth is how many folders lie between the sessions folder and a rollout.
	dateDepth = 3
)

var (
	rolloutFolders = []string{sessionsFolder, archiveFolder}
	rolloutName    = regexp.MustCompile(`^rollout-[\dT-]+-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:_[\w-]+)?\.jsonl$`)
	yearName       = regexp.MustCompile(`^\d{4}$`)
)

// layout makes each thread a session of the follower's, because each has its own rollout, and Codex loads and
// unloads them one by one. The runs still belong to the session of the root thread.
var layout = &source.Layout{
	Name:        "codex",
	Title:       "Codex",
	FolderHelp:  "Codex's home folder, its sessions folder, or a folder in that",
	Variable:    "CODEX_HOME",
	DefaultHome: defaultHome,
	Roots:       rolloutFolders,
	IsHome:      isHome,
	Locate:      locate,
	HomeOf:      func(rollout string) string { return filepath.Dir(rootOf(filepath.Dir(rollout))) },
	Main:        Rollout,
	Identify:    identify,
	NewTracker:  newThreadTracker,
	ExitIsFinal: true,
	Announced:   announcedThread,
	Belongs:     belongs,
	WhyNoFiles:  "it writes none with --ephemeral, and tasklog must have the same CODEX_HOME",
	Snapshots:   Snapshots,
	NewLinker:   newLinker,
}

// isHome reports whether a folder has the name of a home, or the files of one.
func isHome(host source.Host, folder string) bool {
	entries := host.List(folder)
	hasAny := func(names ...string) bool {
		return slices.ContainsFunc(entries, func(entry source.File) bool { return slices.Contains(names, entry.Name) })
	}
	if filepath.Base(folder) == defaultHome || hasAny(locksFolder, "session_index.jsonl") {
		return true
	}
	// Other programs have such files too, so a second sign is needed.
	hasRollouts := hasAny(archiveFolder) || slices.ContainsFunc(host.List(filepath.Join(folder, sessionsFolder)), isYear)
	return hasRollouts && hasAny("auth.json", "config.toml", "history.jsonl", "installation_id")
}

func isYear(entry source.File) bool { return yearName.MatchString(entry.Name) }

// locate takes a home, or a folder of rollouts at any level. A folder that shows nothing is taken for a new home.
func locate(host source.Host, folder string) source.Place {
	isYearOrRollout := func(entry source.File) bool { return isYear(entry) || rolloutName.MatchString(entry.Name) }
	holdsRollouts := isRoot(rootOf(folder)) || slices.ContainsFunc(host.List(folder), isYearOrRollout)
	if holdsRollouts && !isHome(host, folder) {
		return source.Place{Home: filepath.Dir(rootOf(folder)), Roots: []string{folder}, Depth: dateDepth}
	}
	roots := []string{filepath.Join(folder, sessionsFolder), filepath.Join(folder, archiveFolder)}
	return source.Place{Home: folder, Roots: roots, Depth: dateDepth}
}

// rootOf returns the folder that holds the folder of a year, a month or a day. Any other folder is its own root.
func rootOf(folder string) string {
	for isNumber(filepath.Base(folder)) {
		folder = filepath.Dir(folder)
	}
	return folder
}

func isNumber(name string) bool { return strings.Trim(name, "0123456789") == "" }

func isRoot(folder string) bool { return slices.Contains(rolloutFolders, filepath.Base(folder)) }

// identify returns the thread that a rollout is named for. One that was renamed is imported like any other file.
func identify(path string) (thread string, certain bool) {
	match := rolloutName.FindStringSubmatch(filepath.Base(path))
	if match == nil {
		return "", false
	}
	return match[1], isRoot(rootOf(filepath.Dir(path)))
}

// belongs reports whether a thread is a session's root or one of its subagents. Only the rollouts of later threads
// have to be opened.
func belongs(host source.Host, path, thread, session string) (belongs, known bool) {
	if thread <= session {
		return thread == session, true
	}
	first := host.FirstFrame(path)
	return readHeader(first).Session == session, first != nil
}
