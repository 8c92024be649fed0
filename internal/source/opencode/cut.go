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

// fieldSet names the members of an object to keep. Each maps to the members to keep inside it, or to nil
// if it is kept whole.
type fieldSet map[string]fieldSet

// lazyFieldSet parses a list of names on first use. A name may be followed by the list for its own
// members, in brackets: "id data(name input(command))".
func lazyFieldSet(list string) func() fieldSet {
	return sync.OnceValue(func() fieldSet { return parseFieldSet(list) })
}

func parseFieldSet(list string) fieldSet {
	spaced := strings.NewReplacer("(", " ( ", ")", " ) ").Replace(list)
	stack := []fieldSet{{}}
	var lastName string
	for token := range strings.FieldsSeq(spaced) {
		top := stack[len(stack)-1]
		switch token {
		case "(":
			top[lastName] = fieldSet{}
			stack = append(stack, top[lastName])
		case ")":
			stack = stack[:len(stack)-1]
		default:
			top[token] = nil
			lastName = token
		}
	}
	return stack[0]
}

// pick returns an object with only the members in the set, and with long texts clipped.
func (f fieldSet) pick(object wire.Object) wire.Object {
	kept := wire.Object{}
	for _, member := range object {
		inner, wanted := f[member.Name]
		switch {
		case !wanted:
			continue
		case inner != nil && strings.HasPrefix(member.JSON, "{"):
			member.JSON = inner.pick(object.Object(member.Name)).JSON()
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
var promptFields = lazyFieldSet(`id created type durable data(sessionID item(type)) properties(sessionID time part(type))`)

// cut returns what may be stored of the frame that an event was parsed from.
func (p *Protocol) cut(e *event, frame wire.Object) wire.Object {
	switch e.kind {
	case taskChecked:
		return frame.Pick("id", "created", "type", "data")
	case noticeQueued:
		return withNoticeText(p.storedFields().pick(frame), frame, p.noticeTextPath)
	case prompted:
		return promptFields().pick(frame)
	default:
		return p.storedFields().pick(frame)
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
