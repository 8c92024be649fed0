// Package wire reads the JSON that agents send, forgivingly: a field that is missing, blank or of
// the wrong type reads as unknown, and never as an error.
package wire

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Object is the members of one JSON object, in order. Their values are decoded on demand.
// The nil Object has no members, so reads can be chained.
type Object []Member

// Member is a name and its value as JSON text.
type Member struct{ Name, JSON string }

var errNotObject = errors.New("not a JSON object")

// Parse checks that data is one JSON object and splits it into its members.
func Parse(data []byte) (Object, error) {
	value := jsontext.Value(data)
	if value.Kind() != '{' || !value.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return nil, errNotObject
	}
	return Split(data), nil
}

// Split is [Parse] for data that is known to be valid.
func Split(data []byte) Object { return split(string(data)) }

func split(text string) Object {
	value := gjson.Parse(text)
	if !value.IsObject() {
		return nil
	}
	object := make(Object, 0, 12)
	value.ForEach(func(name, value gjson.Result) bool {
		object = append(object, Member{name.Str, value.Raw})
		return true
	})
	return object
}

// Peek returns the string at a dotted path of a line that may not be valid JSON.
// It reads no further than it must.
func Peek(line []byte, path string) string { return gjson.GetBytes(line, path).Str }

// Contains reports whether a line holds head followed by tail. It looks for the tail, which is several
// times quicker if that starts with a byte that is rare in text, such as '_' or a capital.
func Contains(line []byte, head, tail string) bool {
	for from := 0; ; from++ {
		at := bytes.Index(line[from:], []byte(tail))
		if at < 0 {
			return false
		}
		if from += at; bytes.HasSuffix(line[:from], []byte(head)) {
			return true
		}
	}
}

// Raw returns a member's value as JSON text, or "" if there is no such member.
func (o Object) Raw(name string) string {
	for i := range o {
		if o[i].Name == name {
			return o[i].JSON
		}
	}
	return ""
}

// Has reports whether a member is there and is not null.
func (o Object) Has(name string) bool {
	raw := o.Raw(name)
	return raw != "" && raw != "null"
}

// Text returns a string member, or "" if it is blank. The result does not pin the frame in memory.
func (o Object) Text(name string) string {
	raw := o.Raw(name)
	if len(raw) > 2 && raw[0] == '"' && raw[1] > ' ' && raw[1] < utf8.RuneSelf && !strings.Contains(raw, `\`) {
		return strings.Clone(raw[1 : len(raw)-1]) // most strings are plain, and this is much quicker
	}
	return text(gjson.Parse(raw))
}

func text(value gjson.Result) string {
	if value.Type != gjson.String || strings.TrimSpace(value.Str) == "" {
		return ""
	}
	return strings.Clone(value.Str)
}

// Int returns a member that is a number, without its fraction.
func (o Object) Int(name string) *int64 {
	value := gjson.Parse(o.Raw(name))
	if value.Type != gjson.Number || math.Abs(value.Num) > 1<<53 {
		return nil
	}
	return new(int64(value.Num))
}

// Count is [Object.Int] for a figure that cannot be negative.
func (o Object) Count(name string) *int64 {
	if n := o.Int(name); n != nil && *n >= 0 {
		return n
	}
	return nil
}

// Bool returns a member that is true or false.
func (o Object) Bool(name string) *bool {
	if raw := o.Raw(name); raw == "true" || raw == "false" {
		return new(raw == "true")
	}
	return nil
}

// True reports whether a member is true.
func (o Object) True(name string) bool { return o.Raw(name) == "true" }

// Time returns, in UTC, a member that is an RFC 3339 string or milliseconds since 1970.
func (o Object) Time(name string) time.Time {
	var at time.Time
	if millis := o.Int(name); millis != nil {
		at = time.UnixMilli(*millis)
	} else if stamp := o.Text(name); stamp != "" {
		at, _ = time.Parse(time.RFC3339Nano, stamp) // a bad stamp gives the zero time
	}
	// Later times would not fit in nanoseconds since 1970.
	if at.UnixMilli() <= 0 || at.Year() > 2200 {
		return time.Time{}
	}
	return at.UTC()
}

// Object returns a member that is an object.
func (o Object) Object(name string) Object { return split(o.Raw(name)) }

// IsArray reports whether a member is an array.
func (o Object) IsArray(name string) bool { return strings.HasPrefix(o.Raw(name), "[") }

// Len counts the elements of a member that is an array.
func (o Object) Len(name string) int { return int(gjson.Get(o.Raw(name), "#").Int()) }

// Objects yields the objects in a member that is an array.
func (o Object) Objects(name string) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		if o.IsArray(name) {
			gjson.Parse(o.Raw(name)).ForEach(func(_, value gjson.Result) bool {
				return !value.IsObject() || yield(split(value.Raw))
			})
		}
	}
}

// Texts returns the strings in a member that is an array.
func (o Object) Texts(name string) []string {
	if !o.IsArray(name) {
		return nil
	}
	var texts []string
	for _, value := range gjson.Parse(o.Raw(name)).Array() {
		if s := text(value); s != "" {
			texts = append(texts, s)
		}
	}
	return texts
}

// Pick returns an object of only the named members.
func (o Object) Pick(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return !slices.Contains(names, m.Name) })
}

// With returns o with a member set to the given JSON text.
func (o Object) With(name, json string) Object {
	rest := slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return m.Name == name })
	return append(rest, Member{name, json})
}

// JSON returns the object as JSON text.
func (o Object) JSON() string {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, Quote(m.Name)...), ':'), m.JSON...)
	}
	return string(append(out, '}'))
}

// Quote returns s as JSON text.
func Quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced, which is what is wanted
	return string(quoted)
}

// Array returns objects as JSON text.
func Array(objects ...Object) string {
	texts := make([]string, len(objects))
	for i, o := range objects {
		texts[i] = o.JSON()
	}
	return "[" + strings.Join(texts, ",") + "]"
}
