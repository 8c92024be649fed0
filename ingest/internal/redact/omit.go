package redact

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// omitContent returns a compact frame without the text that the policy does not name, and whether that differs
// from the original. Every value keeps its JSON type.
func (p *policy) omitContent(frame []byte) (_ []byte, changed bool) {
	o := omission{policy: p, out: make([]byte, 0, len(frame))}
	o.appendValue(gjson.ParseBytes(frame), treatment{kept: p.kept(), worded: p.worded(), isKept: true})
	if !o.changed {
		return frame, false
	}
	return o.out, true
}

// treatment is what a policy says of one place in a frame. The zero treatment is that of a place that it does not name.
type treatment struct {
	// isKept and isWorded say which of the policy's lists name the place.
	isKept, isWorded bool
	// kept and worded hold the members that those lists name inside it.
	kept, worded wire.Fields
}

func (t treatment) ofMember(name string) treatment {
	return treatment{isKept: t.kept.Has(name), isWorded: t.worded.Has(name), kept: t.kept[name], worded: t.worded[name]}
}

// keepsText reports whether a string stays whole. One that stands where an object was named could say anything.
func (t treatment) keepsText() bool { return t.isKept && t.kept == nil }

func (t treatment) keepsWording() bool { return t.isWorded && t.worded == nil }

// namesMembers reports whether the policy expects an object here. Any other is emptied, because even the
// names of its members may be text, as in a map from questions to answers.
func (t treatment) namesMembers() bool { return t.kept != nil || t.worded != nil }

// omission is the copy of one frame that omitContent is writing.
type omission struct {
	policy  *policy
	out     []byte
	changed bool
}

func (o *omission) appendValue(value gjson.Result, t treatment) {
	switch {
	case value.Type == gjson.String && !t.keepsText():
		o.appendContent(value, t)
	case value.IsObject() && t.namesMembers():
		o.appendObject(value, t)
	case value.IsObject():
		o.replace(value, "{}")
	case value.IsArray() && (t.isKept || t.isWorded):
		o.appendArray(value, t)
	case value.IsArray():
		o.replace(value, "[]")
	default:
		o.out = append(o.out, value.Raw...)
	}
}

func (o *omission) appendContent(value gjson.Result, t treatment) {
	var wording []span
	if t.keepsWording() {
		wording = findSpans(o.policy.wording(), value.Str)
	}
	text := replaceSpans(value.Str, []span{{0, len(value.Str)}}, wording, Omitted)
	o.changed = o.changed || text != value.Str
	o.out, _ = jsontext.AppendQuote(o.out, text) // The only error is for invalid UTF-8, which is replaced.
}

func (o *omission) appendObject(object gjson.Result, t treatment) {
	o.out = append(o.out, '{')
	separator := ""
	for name, value := range object.ForEach {
		o.out = append(o.out, separator...)
		o.out = append(o.out, name.Raw...)
		o.out = append(o.out, ':')
		o.appendValue(value, t.ofMember(name.Str))
		separator = ","
	}
	o.out = append(o.out, '}')
}

// appendArray gives each element the treatment of the array. No policy can name an array inside an array, so
// the work on a frame is bounded by the depth of the policy's lists, however deep the frame is.
func (o *omission) appendArray(array gjson.Result, t treatment) {
	o.out = append(o.out, '[')
	separator := ""
	for _, element := range array.ForEach {
		o.out = append(o.out, separator...)
		if element.IsArray() {
			o.replace(element, "[]")
		} else {
			o.appendValue(element, t)
		}
		separator = ","
	}
	o.out = append(o.out, ']')
}

// replace appends JSON text in place of a value.
func (o *omission) replace(value gjson.Result, json string) {
	o.changed = o.changed || json != value.Raw
	o.out = append(o.out, json...)
}
