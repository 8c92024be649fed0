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

// lenient accepts what JavaScript can emit: a string cut inside a surrogate pair, or a repeated name.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// Find returns text from where a JSON object seems to start, or nil if none does.
// What it skips may be a CI log's timestamp or the "data:" of a server-sent event.
func Find(text []byte) []byte {
	for {
		brace := bytes.IndexByte(text, '{')
		if brace < 0 {
			return nil
		}
		afterBrace := bytes.TrimLeft(text[brace+1:], " \t")
		if len(afterBrace) > 0 && afterBrace[0] == '"' {
			return text[brace:]
		}
		text = text[brace+1:]
	}
}

// Take returns a copy of the object at the start of text, compact and with its strings in one spelling,
// and the text that follows it. With [ErrTooDeep] and [ErrTooLong] it still returns the rest, so that the
// caller can go on. With [ErrBroken] it is unknown where the object ends, and the rest is nil.
func Take(text []byte) (frame, rest []byte, err error) {
	// Most lines are exactly one object, and need not be measured first.
	if isSurelyWithinLimits(text) {
		if frame, err := compact(text); err == nil {
			return frame, nil, nil
		}
	}
	size, depth, complete := measureObject(text)
	switch {
	case !complete:
		return nil, nil, ErrBroken
	case depth > MaxDepth:
		return nil, text[size:], ErrTooDeep
	case size > MaxSize:
		return nil, text[size:], ErrTooLong
	}
	frame, err = compact(text[:size])
	if err != nil {
		return nil, nil, ErrBroken
	}
	return frame, text[size:], nil
}

// isSurelyWithinLimits reports whether text is too short to exceed MaxSize, and has too few brackets
// to exceed MaxDepth.
func isSurelyWithinLimits(text []byte) bool {
	return len(text) <= MaxSize && bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxDepth
}

// compact checks that text is one JSON value, and returns a copy without white space.
func compact(text []byte) ([]byte, error) {
	return jsontext.AppendFormat(make([]byte, 0, len(text)), text, lenient...)
}

// measureObject returns the size and the greatest depth of the object at the start of text, and whether
// its closing brace is there. It goes by brackets and quotes alone, so the object may still be invalid.
func measureObject(text []byte) (size, depth int, complete bool) {
	var nest nesting
	for size < len(text) {
		nest.advance(text[size])
		size++
		depth = max(depth, nest.depth)
		if nest.depth == 0 {
			break
		}
	}
	return size, depth, nest.depth <= 0
}

// AppendCanonical appends to dst the canonical form of a frame, that of RFC 8785, which all spellings of
// the frame share. The frame must come from [Take].
func AppendCanonical(dst, frame []byte) []byte {
	// Canonicalize works in place, so it is given a copy in the spare capacity of dst.
	value := jsontext.Value(append(dst[len(dst):], frame...))
	_ = value.Canonicalize(lenient...) // Take has checked the frame.
	return append(dst, value...)
}

// nesting follows the depth of JSON text byte by byte.
type nesting struct {
	// depth counts the brackets outside strings that are open.
	depth    int
	inString bool
	// escaped is true just after a backslash in a string.
	escaped bool
}

func (n *nesting) advance(c byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case n.inString:
		n.escaped = c == '\\'
		n.inString = c != '"'
	case c == '"':
		n.inString = true
	case c == '{' || c == '[':
		n.depth++
	case c == '}' || c == ']':
		n.depth--
	}
}
