package source

import (
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Layout describes the files in which an agent keeps its sessions. It is all that `tasklog follow` and
// `tasklog ingest` need in order to record them.
//
// A session here is one main file, which is only appended to, and any side files. Each of those that has frames
// about tasks becomes a run, and the runs stay open for as long as the session is alive.
//
// A file may have been compressed. Only [File.Path] ever has the suffix that says so.
type Layout struct {
	// Name is the argument of `tasklog follow`. It also names the folder of the checkpoints, so it never changes.
	Name string
	// Title is the agent's name in a sentence, and FolderHelp says what the DIR of `tasklog follow` may be.
	Title, FolderHelp string

	// Variable is the environment variable that names the agent's home, which is the folder with all its files.
	// DefaultHome is where that is otherwise, relative to the user's home.
	Variable, DefaultHome string
	// Roots names the folders in a home that hold sessions. The rest of a home is private, and is not imported.
	Roots []string
	// IsHome reports whether a folder that a user imports is a home.
	IsHome func(host Host, folder string) bool
	// Locate says where to find the sessions of a folder that a user follows. The folder's path is absolute.
	Locate func(host Host, folder string) Place
	// HomeOf returns the home that a main file is in, if it has not been moved.
	HomeOf func(main string) string

	// Main is the dialect of a main file. All sessions are read again when its revision changes.
	Main *Dialect
	// Identify returns the id of the session whose main file has a path, or "" if no main file can have it.
	// Unless the path makes it certain, the file must also show the dialect Main.
	Identify func(path string) (id string, certain bool)
	// NewTracker returns a tracker of the processes that use a home.
	NewTracker func(host Host, home string) Tracker
	// ExitIsFinal is true if the tasks that were live when a session's process exited stay ended when another
	// process resumes the session. It is for an agent that does not itself say so then.
	ExitIsFinal bool

	// The next three fields are only for an agent whose output names a session, and says too little of its tasks.
	// `tasklog run` then reads that session's files. The ids of its other main files must sort after its own.

	// Announced returns the session that a line of output names, or "". It sees every line, so it must be quick.
	Announced func(line []byte) string
	// Belongs reports whether the main file with a path and an id is part of a session, and whether that is
	// known yet.
	Belongs func(host Host, path, id, session string) (belongs, known bool)
	// WhyNoFiles is a sentence for a user whose session left no files.
	WhyNoFiles string

	// The remaining fields are only for an agent that has side files or snapshots. The side files of
	// NAME.jsonl are in the folder NAME.

	// SideFiles lists the kinds of side file, in the order in which to read them.
	SideFiles []SideFile
	// Snapshots is the dialect for state that changes in place. Only the latest state of each task is recorded.
	Snapshots *Dialect
	// NewLinker returns a linker for the session whose side files are in a folder.
	NewLinker func(host Host, folder string) Linker
}

// Place is where the sessions of a followed folder are.
type Place struct {
	Home string
	// Roots are the folders to search. They need not exist yet.
	Roots []string
	// Depth is how many folders may lie between a root and a new main file.
	Depth int
}

// SideFile is a kind of side file.
type SideFile struct {
	// Pattern matches the file's [File.Name], as in [path.Match].
	Pattern string
	// Dialect is that of the file's rows. If it is [Layout.Snapshots], the file is one JSON object that is
	// rewritten in place. If it is nil, only the linker reads the file.
	Dialect *Dialect
}

// File is a file, or a folder, on a [Host].
type File struct {
	Path string
	// Name is the path from the folder that was listed, or from that of a session's side files, without any suffix
	// of compression. It is empty for a session's main file.
	Name string
}

// Linker carries what one file of a session says over to the others.
type Linker interface {
	// Prepare sets up a file's selector before each read. It reports false if the file has to wait for another.
	Prepare(file File, selector Selector, atStart bool) (ready bool)
	// Collect takes what a selector has learned in a read. It returns a snapshot, or the zero value.
	Collect(file File, selector Selector) Kept
	// Snapshot returns the snapshot that a file of the dialect [Layout.Snapshots] holds, or the zero value.
	Snapshot(content wire.Object) Kept
	// Waiting is called after all files have been read, if the session's process has been waiting for a person since
	// a time. It returns a snapshot in place of that of the task which waits, or the zero value if it cannot tell.
	Waiting(since time.Time) Kept
	// Totals returns the snapshots that are sums over several files, after all have been collected. A task may have
	// one of these besides its other snapshot.
	Totals() []Kept
	// SessionOf returns the session of a task. The task's snapshots wait for as long as that is "".
	SessionOf(task string) string
}

// Resumable is a selector that lets a follower go on in the middle of a file after a restart. With any other
// selector, the file is read again from its start.
type Resumable interface {
	Selector
	// CanCheckpoint reports whether the selector's JSON form now holds all that a new one needs to go on.
	CanCheckpoint() bool
}

// Tracker learns which sessions have a process.
type Tracker interface {
	// Refresh looks again, about once a second. The result is valid until the next call. A look that is costly may
	// be left out unless search is true, which it is at first, now and then, and when a closed session has changed.
	Refresh(search bool) Liveness
}

// Liveness says what is known of sessions' processes, by the ids that [Layout.Identify] gives. A session that is
// neither alive nor exited may still have a process that cannot be seen from here.
type Liveness struct {
	// Alive holds the sessions that have a running process.
	Alive map[string]bool
	// Exited holds those whose process was seen to end, until a new one takes them up.
	Exited map[string]bool
	// WaitingSince holds the sessions whose process says that it waits for a person, whether or not it can be seen.
	WaitingSince map[string]time.Time
}

// Host is the machine that has an agent's files. A [Layout] is given one, so that it needs no I/O of its own.
// Whatever cannot be read counts as absent.
type Host interface {
	IsFolder(path string) bool
	// List returns the entries of a folder, sorted by path.
	List(folder string) []File
	// ReadFile returns the decompressed content of a regular file, or nil if that is longer than limit.
	ReadFile(path string, limit int64) []byte
	// FirstFrame returns the object on a file's first line, or nil.
	FirstFrame(path string) wire.Object
	// DialectOf returns the dialect that the first lines of a file show, or nil.
	DialectOf(path string) *Dialect
	// IsRunning reports whether a process is running. It is false for one in another pid namespace.
	IsRunning(process Process) bool
	// IsLocked reports whether a process holds an exclusive flock on a file.
	IsLocked(path string) bool
	// OpenForWriting returns the files below a folder that are open for writing in a process whose name starts
	// with program. Only Linux can tell, and only of the processes that this one may inspect.
	OpenForWriting(program, folder string) []string
}

// Process identifies a process. The fields besides PID tell it from a later one with that pid, and are optional.
type Process struct {
	PID int
	// StartTicks is its start time as Linux gives it.
	StartTicks string
	// RunningAt is a time at which it is known to have been running.
	RunningAt time.Time
}

// MayHaveStartedAt reports whether the process can be one that started at a time. It allows for clocks that differ
// by a little.
func (p Process) MayHaveStartedAt(start time.Time) bool {
	const slack = 2 * time.Second
	return p.RunningAt.IsZero() || start.Before(p.RunningAt.Add(slack))
}

// IsUUID reports whether an id has the shape of a UUID, as those do that agents give their sessions.
func IsUUID(id string) bool {
	return len(id) == 36 && id[8] == '-' && id[13] == '-' && id[18] == '-' && id[23] == '-'
}
