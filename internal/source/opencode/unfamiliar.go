package opencode

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file keeps the events that seem to be about a task, but that this release does not understand. They are
// found by their structure, and stored as outlines, which have only ids and words. Their run counts them.

// handleUnfamiliar keeps the outline of an event that is not wholly understood, if it is about a task and says
// something new. It returns the root session of what it kept, or "".
func (s *Selector) handleUnfamiliar(e *event, frame wire.Object) (root string) {
	o := &outliner{taskNamed: func(id string) *task { return s.taskNamed(id, e.session) }}
	body := o.outline(frame.Object(s.protocol.bodyMember), 0)

	t := cmp.Or(s.taskOfCall(e), o.named, s.taskNamed(e.child, e.session))
	// A notice or a call is about the work that it names, and not about the session that it happens in.
	isAboutOwnSession := e.kind != unknownNotice && e.call == ""
	if ses := s.sessions.get(e.session); t == nil && ses != nil && isAboutOwnSession {
		t = ses.task
	}
	var subject string
	switch {
	case t != nil:
		root = t.Root
		subject = t.ID + " " + t.Life
	case e.reportsWork():
		root = s.findOrAddSession(e.session).root
		subject = e.session + " " + e.callKey()
	default:
		return ""
	}

	// Version 1 repeats its events, and an unknown type may be as frequent as the pieces of a text are.
	key := subject + " " + frame.Text("type")
	statuses := strings.Join(o.statuses, " ")
	previous := s.outlined.get(key)
	isRepeat := previous != nil && *previous == statuses
	isKeptAlready := s.kept != nil
	if !isKeptAlready && !s.mayAddTo(root) {
		return ""
	}
	s.outlined.put(key, &statuses)
	if isRepeat || isKeptAlready {
		return ""
	}
	head := (&outliner{}).outline(frame.Pick("id", "created", "type", synthesizedMember), 0)
	annotations := s.timeAnnotation(e, frame).With("outline", "true")
	s.keepCut(t, nil, head.With(s.protocol.bodyMember, body.JSON()), annotations)
	return root
}

// taskOfCall returns the task of an event's call, or nil.
func (s *Selector) taskOfCall(e *event) *task {
	if c := s.calls.get(e.callKey()); c != nil {
		return c.task
	}
	return nil
}

// taskNamed returns the latest life of the subagent or the job with an id, or nil. Every event names its own
// session, so that id names nothing.
func (s *Selector) taskNamed(id, ownSession string) *task {
	if id == ownSession {
		return nil
	}
	if ses := s.sessions.get(id); ses != nil {
		return ses.task
	}
	if j := s.jobs.get(id); j != nil {
		return j.task
	}
	return nil
}

// The bounds of an outline.
const (
	maxOutlineDepth  = 5
	maxOutlineValues = 64
)

var (
	// wordPattern matches an id or a word, and no sentence or path.
	wordPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.:-]{1,128}$`) })
	// idNamePattern matches the name of a member that holds ids.
	idNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^id|_id|Id|ID)s?$`) })

	// statusMembers hold the words that say how a task stands, and wordMembers the other words of the protocol.
	statusMembers = []string{"type", "status", "state", "outcome", "reason"}
	wordMembers   = []string{"kind", "source", "tool", "signal"}
	// figureMembers hold a time, an exit code or a flag.
	figureMembers = []string{
		"time", "created", "start", "started", "end", "completed", "exit", "background", "synthetic", synthesizedMember,
	}
	// contentMembers hold what the user, the model or a tool wrote, in which even one word is conversation.
	contentMembers = []string{"input", "output", "content", "text", "prompt", "result", "answer", "answers", "questions", "fields"}
)

// outliner cuts one frame down to its ids and words.
type outliner struct {
	// taskNamed returns the task that has an id, or nil. If it is nil, no task is looked for.
	taskNamed func(id string) *task
	// named is the first task that the frame names.
	named *task
	// statuses holds the words of the statusMembers, in order.
	statuses []string
	// values counts the values that have been kept.
	values int
}

// outline returns what is left of an object at a depth. It leaves out the members of which nothing is left.
func (o *outliner) outline(object wire.Object, depth int) wire.Object {
	kept := wire.Object{}
	for _, member := range object {
		if slices.Contains(contentMembers, member.Name) || !wordPattern().MatchString(member.Name) {
			continue
		}
		member.JSON = o.outlineMember(member, depth)
		if member.JSON != "" {
			kept = append(kept, member)
		}
	}
	return kept
}

// outlineMember returns the JSON text that is left of a member's value, or "".
func (o *outliner) outlineMember(member wire.Member, depth int) string {
	name := member.Name
	alone := wire.Object{member}
	switch {
	case depth == maxOutlineDepth:
		return ""
	case alone.IsArray(name):
		var elements []string
		for _, text := range alone.Texts(name) {
			elements = append(elements, o.outlineText(name, text))
		}
		for object := range alone.Objects(name) {
			elements = append(elements, o.outlineObject(object, depth))
		}
		elements = slices.DeleteFunc(elements, func(json string) bool { return json == "" })
		if len(elements) == 0 {
			return ""
		}
		return "[" + strings.Join(elements, ",") + "]"
	case strings.HasPrefix(member.JSON, "{"):
		return o.outlineObject(alone.Object(name), depth)
	case strings.HasPrefix(member.JSON, `"`):
		return o.outlineText(name, alone.Text(name))
	case slices.Contains(figureMembers, name) && wordPattern().MatchString(member.JSON) && o.hasRoom():
		o.values++
		return member.JSON
	default:
		return ""
	}
}

func (o *outliner) outlineObject(object wire.Object, depth int) string {
	if kept := o.outline(object, depth+1); len(kept) > 0 {
		return kept.JSON()
	}
	return ""
}

// outlineText returns a string of a member as JSON text if it is an id or a word, and otherwise "".
// The id of a known task counts under any name.
func (o *outliner) outlineText(name, text string) string {
	if !wordPattern().MatchString(text) {
		return ""
	}
	if o.named == nil && o.taskNamed != nil {
		o.named = o.taskNamed(text)
		if o.named != nil {
			return wire.Quote(text)
		}
	}
	isStatus := slices.Contains(statusMembers, name)
	isWanted := isStatus || slices.Contains(wordMembers, name) || idNamePattern().MatchString(name)
	if !isWanted || !o.hasRoom() {
		return ""
	}
	o.values++
	if isStatus {
		o.statuses = append(o.statuses, text)
	}
	return wire.Quote(text)
}

// hasRoom reports whether the outline can take one more value.
func (o *outliner) hasRoom() bool { return o.values < maxOutlineValues }
