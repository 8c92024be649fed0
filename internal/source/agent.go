package source

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Agent is all that tasklog knows of one agent. Package registry lists them, and no package outside this
// folder needs to be told of a new one. Every field but Source is optional.
type Agent struct {
	Source tasklog.Source
	// Dialects are the formats in which it tells of its tasks.
	Dialects []*Dialect
	// HowToEmit is a sentence for a user whose input had no frames of any agent.
	HowToEmit string
	// FrameName returns the agent's word for the kind of a frame, if that is not the frame's type.
	FrameName func(frame wire.Object) string
	// OutputFile gives the names that a task's output file may have. The log can hold any path, so a file
	// is read only if it is called name, and is no link or links to a file called name or target.
	OutputFile func(task string) (name, target string)

	Redaction Redaction
	Command   *Command
	Control   *Control
}

// Redaction tells redaction what the fold reads in an agent's frames, and which of them is content.
// The lists of all agents apply to every frame. The patterns are regular expressions without groups.
type Redaction struct {
	// IDs names the members that hold ids, besides those whose names end in "id". They are never changed.
	IDs []string
	// Words names the members that hold a time or a word by which the fold decides. Only secrets of
	// well-known shapes are taken out of them.
	Words []string
	// Content names the members that hold a prompt or a result, which `--omit-content` leaves out with all
	// that is inside them.
	Content []string
	// NotContent names the exceptions. Each is a name, or "outer.name" for a member of one called outer.
	NotContent []string

	// Phrases match the text that the fold reads. Nothing takes that out.
	Phrases []string
	// Wording matches the agent's own words around a prompt or a result, which `--omit-content` keeps too.
	// Where both match, Wording wins over Phrases.
	Wording []string
}

// Command describes the standard output of an agent that `tasklog exec` may turn out to be running.
type Command struct {
	Dialect *Dialect
	// IsFrame reports whether a line shows that the output is in the dialect. It sees every line that
	// starts like a JSON object, so it must be quick.
	IsFrame func(line []byte) bool
	// Answer returns the text with which a line ends the agent's turn, or "".
	Answer func(line []byte) string
}

// Control is how an agent takes requests on its standard input.
type Control struct {
	// IsEnabled reports whether a command line starts the agent so that it takes them.
	IsEnabled func(argv []string) bool
	// Stop and Background return the line that makes a request, given a new id for it.
	Stop       func(id, task string) []byte
	Background func(id, call string) []byte
	// ReadReply returns the id of the request that a line of output answers, or "" if it is no reply, and
	// the agent's reason if it refused.
	ReadReply func(line []byte) (id, refusal string)
}
