package opencode

import (
	"strings"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The most bytes of text to store.
const (
	// noticeHeadSize and noticeTailSize are kept from the start and from the end of a notice's text.
	noticeHeadSize = 2 << 10
	noticeTailSize = 6 << 10
	// maxTextSize is the limit for any other member.
	maxTextSize = 16 << 10
)

// lazyFields parses a list of names on first use.
func lazyFields(list string) func() wire.Fields {
	return sync.OnceValue(func() wire.Fields { return wire.ParseFields(list) })
}

// pick returns an object with only the named members, and with long texts clipped. A member inside which
// nothing is named is kept whole.
func pick(object wire.Object, fields wire.Fields) wire.Object {
	kept := wire.Object{}
	for _, member := range object {
		inner, wanted := fields[member.Name]
		switch {
		case !wanted:
			continue
		case inner != nil && strings.HasPrefix(member.JSON, "{"):
			member.JSON = pick(object.Object(member.Name), inner).JSON()
		case inner != nil && strings.HasPrefix(member.JSON, "["):
			continue // An array in place of the expected object could hold anything.
		case len(member.JSON) > maxTextSize:
			member.JSON = wire.Quote(clipMiddle(object.Text(member.Name), maxTextSize/2, maxTextSize/2))
		}
		kept = append(kept, member)
	}
	return kept
}

// promptFields is all that is stored of a prompt, in either protocol.
var promptFields = lazyFields(`id created type durable data(sessionID item(type)) properties(sessionID time part(type))`)

// cut returns what may be stored of the frame that an event was parsed from.
func (p *Protocol) cut(e *event, frame wire.Object) wire.Object {
	switch e.kind {
	case taskChecked:
		return frame.Pick("id", "created", "type", "data")
	case noticeQueued:
		return withNoticeText(pick(frame, p.storedFields()), frame, p.noticeTextPath)
	case prompted:
		return pick(frame, promptFields())
	default:
		return pick(frame, p.storedFields())
	}
}

// withNoticeText returns cut with the text that frame has at a path, clipped.
func withNoticeText(cut, frame wire.Object, path []string) wire.Object {
	name := path[0]
	if len(path) == 1 {
		return cut.With(name, wire.Quote(clipMiddle(frame.Text(name), noticeHeadSize, noticeTailSize)))
	}
	inner := withNoticeText(cut.Object(name), frame.Object(name), path[1:])
	return cut.With(name, inner.JSON())
}

// clipMiddle leaves out the middle of a text that is longer than head and tail bytes together.
func clipMiddle(text string, head, tail int) string {
	if len(text) <= head+tail {
		return text
	}
	return strings.ToValidUTF8(text[:head]+"\n…\n"+text[len(text)-tail:], "")
}
