// Package source says what tasklog must know of an agent's wire format. Each format is a package
// below this one, and is pure: no I/O, clock, randomness or map order.
//
// A dialect has two halves. Its [Selector] runs when a frame is recorded, and says whether to keep
// it. Its Read function runs whenever the log is folded, and says what a kept frame means.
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
	// Recognize reports whether a frame shows that its input is in this dialect.
	Recognize func(frame wire.Object) bool
	// Hint may explain why a frame that no dialect recognized is of no use, and what to record
	// instead. It is optional.
	Hint func(frame wire.Object) string
	// Sparse says that an input without a run is ordinary, and no mistake of the user's.
	Sparse bool
	// NewSelector starts on one input.
	NewSelector func() Selector
	// FrameID returns the id that the agent gave a frame, if any. A session folds each id once.
	FrameID func(frame wire.Object) string
	// Read says what a stored frame means. The task is the one that the selector filed it under.
	Read func(memo Memo, task string, frame wire.Object) Facts
}

// Memo is what Read remembers between the frames of one run. It is stored with the run's view
// after every change, so keep it small.
type Memo map[string]string

// Selector picks from one input the frames to store.
//
// The frames for which Select keeps something are the task-bearing ones, and a run's input digest
// covers exactly those. So which frames they are is part of the stored format: a later release may
// cut them differently or release other held frames with them, but may not add or remove any.
type Selector interface {
	// Skim reports whether a line could be task-bearing. It sees every line, unchecked and with
	// its original spacing, so it must be quick. It may hold a copy back, within a bound.
	Skim(line []byte) bool
	// Select takes a frame that Skim asked for.
	Select(frame wire.Object) Selection
}

// Selection is what to store on account of one frame.
type Selection struct {
	// Session is the session of the run that the frame belongs to. One input has one run for each
	// session. If it is empty, the frame is skipped.
	Session string
	// Origin is an id of the frame's own. The first selection of a session opens the run, even if
	// it keeps nothing, and its Origin names the run; without one, the frame's content does.
	Origin string
	// Keep lists the frames to store: any that were held back, then the frame itself.
	Keep []Kept
	// Unconfirmed, while it is set on every selection, says why the input may be one that looks like this
	// dialect but holds no tasks. It matters only for an input that is one JSON array.
	Unconfirmed string
}

// Kept is a frame to store.
type Kept struct {
	// Task is the agent's id of the task, or empty for a frame of the whole run.
	Task string
	// Cut is what is left of the frame after cutting it down. If nil, the frame is stored whole.
	Cut wire.Object
}
