package source

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Dialect is one wire format.
type Dialect struct {
	// Name is stored with every frame, so it never changes.
	Name   string
	Source tasklog.Source
	// Revision counts the releases that changed what the selector keeps. See [Selector].
	Revision int
	// OriginMayMove is true if a run is opened by the first frame that is kept, so that an earlier
	// revision may have opened it at a later frame.
	OriginMayMove bool
	// OriginMayRepeat is true if two processes may begin with the same frame. Each process that tasklog
	// starts is then a run of its own, whatever it prints.
	OriginMayRepeat bool
	// Strict is true if the user writes the frames, and so can mend them. A frame that is refused or broken
	// then makes its recording fail.
	Strict bool
	// Recognize reports whether a frame shows that its input is in this dialect.
	Recognize func(frame wire.Object) bool
	// Hint may explain why a frame that no dialect recognized is of no use, and what to record
	// instead. It is optional.
	Hint func(frame wire.Object) string
	// Sparse is true if an input that yields no run is ordinary, rather than a mistake by the user. That is so
	// for the files in which an agent keeps a session, each of which tells only part of it.
	Sparse bool
	// NewSelector returns a selector for one input.
	NewSelector func() Selector
	// FrameID returns the id that the agent gave a frame, or "" if it has none. A session folds each id once.
	// The function is required, even for a format without ids.
	FrameID func(frame wire.Object) string
	// Scope, if not nil, returns the source among whose tasks a stored frame's task is. Without it, an id
	// names the same task throughout a session.
	Scope func(frame []byte) string
	// Read translates a stored frame into facts. The task is the [Kept.Task] that the selector gave it.
	Read func(memo Memo, task string, frame wire.Object) Facts
}

// Memo is what Read remembers between the frames of one run. It is stored with the run's view
// after every change, so keep it small.
type Memo map[string]string

// Selector picks from one input the frames to store.
//
// The frames for which Select keeps something are the task-bearing ones, and a run's input digest
// covers exactly those. So a release that adds or removes any must raise [Dialect.Revision], which is
// part of a run's id. An input that is read again then gets a new run, which supersedes the old one. The old
// run is found by its session and origin, so a revision must keep those.
//
// Keep frames by their structure, and leave their wording to [Dialect.Read]. What is stored and not
// understood can be understood later by a rebuild; what is not stored needs the input again.
type Selector interface {
	// Skim reports whether a line could be task-bearing. It sees every line, unchecked and with
	// its original spacing, so it must be quick. It may buffer a bounded number of lines, and must
	// copy those that it does.
	Skim(line []byte) bool
	// Select returns what to store on account of a frame for which Skim returned true.
	Select(frame wire.Object) Selection
}

// Selection is what to store on account of one frame.
type Selection struct {
	// Session is the session of the run that the frame belongs to. One input has one run for each
	// session. If it is empty, the frame is skipped.
	Session string
	// Source is that of the run, in a dialect that has none of its own. Such an input has one run for each
	// source of a session.
	Source tasklog.Source
	// Part tells apart the runs of one session in one input. It is for a dialect whose files may be joined, and
	// must then give the runs that they give one by one.
	Part string
	// Refusal, if not nil, says why the frame is not valid. It is logged in place of the frame, so it must
	// not quote it.
	Refusal error
	// Origin is an id that is unique to the frame. The first selection of a session opens the run, even
	// if it keeps nothing. The run's id is derived from its Origin or, if that is empty, from the frame.
	// With [Dialect.OriginMayMove], set it also for a skipped frame that an earlier revision may have kept.
	Origin string
	// Keep lists the frames to store: any that were buffered, then the frame itself.
	Keep []Kept
	// ArrayCaveat warns that tasks may be missing if the input is a JSON array. The user sees it if the
	// input's last selection has it, and is for an element of an array.
	ArrayCaveat string
}

// Kept is a frame to store.
type Kept struct {
	// Task is the agent's id of the task, or empty for a frame of the whole run.
	Task string
	// Cut is what is left of the frame after cutting it down. If nil, the frame is stored whole.
	Cut wire.Object
}
