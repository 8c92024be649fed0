// Package open is the format in which any program reports its own tasks, in the words of a task's view.
// docs/guides/your-own-tasks.md describes it, and [Schema] defines it.
//
// The format is tasklog's own, so unlike an agent's it is strict on the way in: [Check] refuses a frame that
// has a wrong type or status. Every other frame is stored whole. Reading is as forgiving as for any dialect,
// because redaction may have changed a stored frame.
package open

import (
	"bytes"
	_ "embed" // for Schema

	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Schema is the JSON Schema of one frame.
//
//go:embed frame.schema.json
var Schema []byte

// Agent stands for every program that writes open frames. It has no source, because each frame names its own.
var Agent = &source.Agent{
	Dialects:  []*source.Dialect{Dialect},
	FrameName: frameName,
	Redaction: source.Redaction{
		IDs:          []string{"id", "source", "session", "task", "parent", "live"},
		OnlyNamedIDs: true,
		Words:        []string{"time", "status", "kind", "state", "queued_at", "started_at"},
		Kept: "id source session time task status title kind parent activity command model error live usage() spent() " +
			"workflow(name phases(title) agents(label model state queued_at started_at last_tool error))",
	},
}

// Dialect reads open frames.
var Dialect = &source.Dialect{
	Name:            "open",
	Strict:          true,
	OriginMayRepeat: true,
	Recognize:       recognize,
	Hint:            hint,
	NewSelector:     func() source.Selector { return selector{} },
	FrameID:         frameID,
	Scope:           func(frame []byte) string { return wire.Peek(frame, "source") },
	Read:            read,
}

// recognize reports whether an object shows that its input is open frames. It need not be valid, but it must name
// a version: a line of a wrapper's log may have the other members, and must not displace the agent that follows.
func recognize(frame wire.Object) bool {
	return frame.Int("tasklog") != nil || (frame.Has("tasklog") && (namesRun(frame) || namesChange(frame)))
}

// lacksOnlyVersion reports whether an object that is not recognized has all else that an open frame has.
func lacksOnlyVersion(frame wire.Object) bool { return namesRun(frame) && namesChange(frame) }

func namesRun(frame wire.Object) bool { return frame.Has("source") && frame.Has("session") }

func namesChange(frame wire.Object) bool {
	return frame.Has("task") || frame.Has("live") || frame.Has("close")
}

func hint(frame wire.Object) string {
	if lacksOnlyVersion(frame) {
		return `in an open frame, tasklog is required: add "tasklog":1`
	}
	return ""
}

// selector keeps every valid frame whole, and refuses one that lacks its version. Other objects, such as
// the program's own log, are skipped.
type selector struct{}

func (selector) Skim(line []byte) bool {
	return bytes.Contains(line, []byte(`"tasklog"`)) || bytes.Contains(line, []byte(`"session"`))
}

func (selector) Select(frame wire.Object) source.Selection {
	if !recognize(frame) && !lacksOnlyVersion(frame) {
		return source.Selection{}
	}
	return Select(frame)
}

// Select returns what to store of an object that must be an open frame. A frame that is refused has a session
// only if it names its run validly.
func Select(frame wire.Object) source.Selection {
	selection := source.Selection{Refusal: Check(frame)}
	if selection.Refusal == nil || checkMembers(frame, runFields) == nil {
		selection.Source = sourceOf(frame)
		selection.Session = name(frame, "session")
	}
	if selection.Refusal == nil {
		selection.Keep = []source.Kept{{Task: name(frame, "task")}}
	}
	return selection
}

// frameID puts the source before the id, because sources that share a session choose their ids independently.
func frameID(frame wire.Object) string {
	id := name(frame, "id")
	if id == "" {
		return ""
	}
	return name(frame, "source") + " " + id
}

// frameName returns a word for what a frame mainly says.
func frameName(frame wire.Object) string {
	switch {
	case frame.Has("status"):
		return frame.Text("status")
	case frame.Has("task"):
		return "update"
	case frame.True("close"):
		return "close"
	case frame.Has("live"):
		return "live"
	default:
		return ""
	}
}

// name returns a member that names something. Unlike other text, a name counts even if it is only spaces.
func name(frame wire.Object, member string) string { return gjson.Parse(frame.Raw(member)).Str }
