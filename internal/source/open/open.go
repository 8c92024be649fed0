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
		Kept: "id source session time task status title kind parent activity command model error live usage() " +
			"workflow(name phases(title) agents(label model state queued_at started_at last_tool error))",
	},
}

// Dialect reads open frames.
var Dialect = &source.Dialect{
	Name:            "open",
	Strict:          true,
	OriginMayRepeat: true,
	Recognize:       recognize,
	NewSelector:     func() source.Selector { return selector{} },
	FrameID:         frameID,
	Scope:           func(frame []byte) string { return wire.Peek(frame, "source") },
	Read:            read,
}

// recognize reports whether an object is meant as an open frame, valid or not. One that only lacks its
// version counts, so that it is refused rather than skipped.
func recognize(frame wire.Object) bool {
	if frame.Int("tasklog") != nil {
		return true
	}
	namesRun := frame.Has("source") && frame.Has("session")
	saysSomething := frame.Has("task") || frame.Has("live") || frame.Has("close")
	if frame.Has("tasklog") {
		return namesRun || saysSomething
	}
	return namesRun && saysSomething
}

// selector keeps every valid frame whole. Other objects, such as the program's own log, are skipped.
type selector struct{}

func (selector) Skim(line []byte) bool {
	return bytes.Contains(line, []byte(`"tasklog"`)) || bytes.Contains(line, []byte(`"session"`))
}

func (selector) Select(frame wire.Object) source.Selection {
	if !recognize(frame) {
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
