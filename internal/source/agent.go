package source

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Agent is all that tasklog knows of one agent. Package registry lists them, and no package outside this
// folder has to change for a new one. Every field but Source is optional.
type Agent struct {
	// Source is empty only for open frames, each of which names its own.
	Source tasklog.Source
	// Dialects are the formats in which the agent reports on its tasks.
	Dialects []*Dialect
	// HowToEmit is a sentence for a user whose input was plain text, with no frames of any agent.
	HowToEmit string
	// TextHint is [Dialect.Hint] for a line that does not start with a JSON object. It must be quick.
	TextHint func(line []byte) string
	// FrameName returns the agent's word for the kind of a frame, if that is not the frame's type.
	FrameName func(frame wire.Object) string
	// AddMCPServer returns the command that adds an MCP server to the agent for all of a user's projects, given the
	// command that starts the server.
	AddMCPServer func(server []string) []string
	// OutputFile returns the base names that a task's output file may have. The log can hold any path, so
	// a file is read only if it is called name. If it is a link, it must lead to a file called name or target.
	OutputFile func(task string) (name, target string)

	Redaction Redaction
	Layout    *Layout
	Command   *Command
	Control   *Control
}

// Omitted stands in a stored frame in place of the text that `--omit-content` has left out.
const Omitted = "[omitted]"

// Redaction lists the parts of an agent's frames that redaction must preserve, and those that are not content.
// It applies to the frames of the agent's own dialects, and to no others.
// Phrases and Wording are regular expressions without capturing groups.
type Redaction struct {
	// IDs names the members that hold ids, besides those whose names end in "id". No secret is sought in them.
	IDs []string
	// OnlyNamedIDs limits ids to the members of the frame itself that IDs names. It is for frames to which
	// anyone may add members, so that a name says nothing about a value.
	OnlyNamedIDs bool
	// Words names the members that hold a time or a word by which the fold decides. Only secrets of
	// well-known shapes are taken out of them.
	Words []string

	// Kept names all that `--omit-content` keeps of a stored frame, ids and words included, in the notation of
	// [wire.ParseFields]. A name holds only at its own place: "status patch(error)" keeps the text of the frame's
	// status and of the error in its patch. The elements of an array count as the array does.
	//
	// Any other string is left out, and any other object or array is emptied. Numbers and booleans need no name
	// of their own, so "usage()" keeps the figures in that object.
	Kept string
	// Worded names, in the same way, the members of which `--omit-content` keeps only Wording and Phrases.
	Worded string

	// Phrases match the text that the fold reads. Redaction never removes it.
	Phrases []string
	// Wording matches the agent's own words around a prompt or a result. Where both match, it wins over Phrases.
	Wording []string
}

// Command describes the agent's standard output, so that `tasklog exec` can notice that the command
// which it runs is this agent.
type Command struct {
	Dialect *Dialect
	// IsFrame reports whether a line shows that the output is in the dialect. It sees every line that
	// starts like a JSON object, so it must be quick.
	IsFrame func(line []byte) bool
	// Answer returns the text with which a line ends the agent's turn, or "".
	Answer func(line []byte) string
}

// Control describes how an agent takes requests on its standard input.
type Control struct {
	// IsEnabled reports whether a command line starts the agent so that it takes them.
	IsEnabled func(argv []string) bool
	// Stop returns the line that asks the agent to stop a task. The id is a new one for the request.
	Stop func(id, task string) []byte
	// Background returns the line that asks the agent to move a tool call to the background.
	Background func(id, call string) []byte
	// ReadReply returns the id of the request that a line of output answers, or "" if it is no reply, and
	// the agent's reason if it refused.
	ReadReply func(line []byte) (id, refusal string)
}
