package opencode

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// synthesizedMember marks a frame that was made from the server's answer to a request. Such a frame has
// the form of the one that the server would have sent, so one selector and one reader serve for both.
const synthesizedMember = "found"

// synthesize returns a frame of a type with a body. It has no id, and no time if at is zero.
func (p *Protocol) synthesize(frameType string, at time.Time, body wire.Object) wire.Object {
	return objectOf(
		"created", millisJSON(at),
		"type", wire.Quote(frameType),
		synthesizedMember, "true",
		p.bodyMember, body.JSON(),
	)
}

// Session is what the server holds of a session.
type Session struct{ ID, Parent, Folder, Version string }

// ParseSession reads a session as either version lists it.
func ParseSession(info wire.Object) Session {
	return Session{
		ID:      info.Text("id"),
		Parent:  info.Text("parentID"),
		Folder:  cmp.Or(info.Text("directory"), info.Object("location").Text("directory")),
		Version: info.Text("version"),
	}
}

// SessionFrame synthesizes the frame for the creation of a session.
func (p *Protocol) SessionFrame(s Session) wire.Object {
	common := objectOf("parentID", wire.Quote(s.Parent), "version", wire.Quote(s.Version))
	folder := objectOf("directory", wire.Quote(s.Folder))
	var body wire.Object
	if p.name == v1Name {
		info := append(common, folder...).With("id", wire.Quote(s.ID))
		body = objectOf("info", info.JSON())
	} else {
		body = common.With("sessionID", wire.Quote(s.ID)).With("location", folder.JSON())
	}
	return p.synthesize("session.created", time.Time{}, body)
}

// Request is an open question to the user, or an open request for permission.
type Request struct {
	// Frame is the synthesized frame that asks.
	Frame wire.Object
	// Session is the session that asks, and Life its call in the form of [Task.Life].
	Session, Life string
}

// Permission reads a request for permission that the server lists as open at a time.
func (p *Protocol) Permission(listed wire.Object, now time.Time) Request {
	return p.newRequest(p.synthesize(permissionType, now, listed))
}

// Question reads a question that the server lists as open at a time. Version 2 lists it as a form.
func (p *Protocol) Question(listed wire.Object, now time.Time) Request {
	if p.name == v1Name {
		return p.newRequest(p.synthesize("question.asked", now, listed))
	}
	return p.newRequest(p.synthesize("form.created", now, objectOf("form", listed.JSON())))
}

func (p *Protocol) newRequest(frame wire.Object) Request {
	e := p.parse(frame)
	return Request{Frame: frame, Session: e.session, Life: e.callKey()}
}

// ShellFrame synthesizes the frame for the start of a shell that version 2 lists.
func ShellFrame(info wire.Object) wire.Object {
	return V2.synthesize("shell.created", info.Object("time").Time("started"), objectOf("info", info.JSON()))
}

// objectOf returns an object from pairs of a name and a value, where each value is JSON text.
// It leaves out the members whose value is missing or an empty string.
func objectOf(pairs ...string) wire.Object {
	object := wire.Object{}
	for pair := range slices.Chunk(pairs, 2) {
		name, value := pair[0], pair[1]
		if value != "" && value != `""` {
			object = append(object, wire.Member{Name: name, JSON: value})
		}
	}
	return object
}

// millisJSON returns a time as the JSON text of its milliseconds since 1970, or "" if it is zero.
func millisJSON(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return strconv.FormatInt(at.UnixMilli(), 10)
}
