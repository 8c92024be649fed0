package opencode

import (
	"slices"
	"strings"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// fields lists the members of an object to keep. A member with no fields of its own is kept whole.
type fields map[string]fields

// shape returns the fields in a list of names. A name may be followed by its own, in brackets.
func shape(list string) func() fields {
	return sync.OnceValue(func() fields { return parseShape(list) })
}

func parseShape(list string) fields {
	stack, last := []fields{{}}, ""
	for word := range strings.FieldsSeq(strings.NewReplacer("(", " ( ", ")", " ) ").Replace(list)) {
		switch top := stack[len(stack)-1]; word {
		case "(":
			top[last] = fields{}
			stack = append(stack, top[last])
		case ")":
			stack = stack[:len(stack)-1]
		default:
			top[word], last = nil, word
		}
	}
	return stack[0]
}

// The most bytes of text to store: of a notice, from its start and from its end, and of anything else.
const (
	noticeHead = 2 << 10
	noticeTail = 6 << 10
	maxText    = 16 << 10
)

var promptFields = shape(`id created type durable data(sessionID item(type)) properties(sessionID time part(type))`)

// cut returns what may be stored of a frame.
func (p *Protocol) cut(e *event, frame wire.Object) wire.Object {
	switch e.kind {
	case taskChecked:
		return frame.Pick("id", "created", "type", "data")
	case noticeQueued:
		return withText(p.stored().cut(frame), frame, p.noticeText)
	case prompted:
		return promptFields().cut(frame)
	}
	return p.stored().cut(frame)
}

func (f fields) cut(o wire.Object) wire.Object {
	kept := wire.Object{}
	for _, member := range o {
		inner, wanted := f[member.Name]
		switch {
		case !wanted:
			continue
		case strings.HasPrefix(member.JSON, "{") && inner != nil:
			member.JSON = inner.cut(o.Object(member.Name)).JSON()
		case strings.HasPrefix(member.JSON, "[") && inner != nil:
			continue
		case len(member.JSON) > maxText:
			member.JSON = wire.Quote(clip(o.Text(member.Name), maxText/2, maxText/2))
		}
		kept = append(kept, member)
	}
	return kept
}

// clip leaves out the middle of a long text.
func clip(text string, head, tail int) string {
	if len(text) <= head+tail {
		return text
	}
	return strings.ToValidUTF8(text[:head]+"\n…\n"+text[len(text)-tail:], "")
}

// withText returns cut with the text that frame has at a path, clipped.
func withText(cut, frame wire.Object, path []string) wire.Object {
	name := path[0]
	if len(path) == 1 {
		return cut.With(name, wire.Quote(clip(frame.Text(name), noticeHead, noticeTail)))
	}
	return cut.With(name, withText(cut.Object(name), frame.Object(name), path[1:]).JSON())
}

// object makes an object of names and values in turn, as JSON text. Empty values are left out.
func object(pairs ...string) wire.Object {
	o := wire.Object{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" && pair[1] != `""` {
			o = append(o, wire.Member{Name: pair[0], JSON: pair[1]})
		}
	}
	return o
}
