package frames

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// The ways in which text fails to be a frame.
var (
	ErrBroken  = errors.New("not valid JSON")
	ErrTooLong = fmt.Errorf("larger than %d MiB", MaxSize>>20)
	ErrTooDeep = fmt.Errorf("nested more than %d levels deep", MaxDepth)
)

// lenient takes what JavaScript can emit: a string cut inside a surrogate pair, or a repeated name.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// Find returns text from where a JSON object seems to start, or nil if none does.
// What it skips may be a CI log's timestamp, a colour code or the "data:" of a server-sent event.
func Find(text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '{')
		if i < 0 {
			return nil
		}
		if rest := bytes.TrimLeft(text[i+1:], " \t"); len(rest) > 0 && rest[0] == '"' {
			return text[i:]
		}
		text = text[i+1:]
	}
}

// Take returns the object at the start of text, compact and with its strings in one spelling, and
// what follows it.
func Take(text []byte) (frame, rest []byte, err error) {
	// Most lines are exactly one object, which cannot be too deep if it has few brackets.
	if len(text) <= MaxSize && bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxDepth {
		if frame, err := jsontext.AppendFormat(make([]byte, 0, len(text)), text, lenient...); err == nil {
			return frame, nil, nil
		}
	}
	var nest nesting
	end, deepest := 0, 0
	for end < len(text) {
		nest.step(text[end])
		if end, deepest = end+1, max(deepest, nest.depth); nest.depth == 0 {
			break
		}
	}
	switch {
	case nest.depth > 0:
		return nil, nil, ErrBroken
	case deepest > MaxDepth:
		return nil, text[end:], ErrTooDeep
	case end > MaxSize:
		return nil, text[end:], ErrTooLong
	}
	if frame, err = jsontext.AppendFormat(make([]byte, 0, end), text[:end], lenient...); err != nil {
		return nil, nil, ErrBroken
	}
	return frame, text[end:], nil
}

// AppendCanonical appends the one form, that of RFC 8785, which all spellings of a frame share.
func AppendCanonical(to, frame []byte) []byte {
	value := jsontext.Value(append(to[len(to):], frame...))
	_ = value.Canonicalize(lenient...) // Take has checked it
	return append(to, value...)
}

// nesting follows the depth of JSON text byte by byte.
type nesting struct {
	depth             int
	inString, escaped bool
}

func (n *nesting) step(c byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case n.inString:
		n.escaped, n.inString = c == '\\', c != '"'
	case c == '"':
		n.inString = true
	case c == '{' || c == '[':
		n.depth++
	case c == '}' || c == ']':
		n.depth--
	}
}
