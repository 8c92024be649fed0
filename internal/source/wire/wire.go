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

// Member is one member of an [Object].
type Member struct {
	Name string
	// JSON is the value as JSON text.
	JSON string
}

var errNotObject = errors.New("not a JSON object")

// Parse checks that data is one JSON object and splits it into its members.
func Parse(data []byte) (Object, error) {
	value := jsontext.Value(data)
	if value.Kind() != '{' {
		return nil, errNotObject
	}
	if !value.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return nil, errNotObject
	}
	return Split(data), nil
}

// Split is [Parse] for data that is known to be valid. It returns nil if data is not an object.
func Split(data []byte) Object { return split(string(data)) }

// typicalMembers is more than most objects have.
const typicalMembers = 24

func split(text string) Object {
	parsed := gjson.Parse(text)
	if !parsed.IsObject() {
		return nil
	}
	// This array stays on the stack, so the only allocation is the copy, which has no room to spare.
	object := make(Object, 0, typicalMembers)
	parsed.ForEach(func(name, value gjson.Result) bool {
		object = append(object, Member{Name: name.Str, JSON: value.Raw})
		return true
	})
	return append(Object{}, object...)
}

// Peek returns the string at a dotted path of a line that may not be valid JSON.
// It reads no further than it must.
func Peek(line []byte, path string) string { return gjson.GetBytes(line, path).Str }

// Contains reports whether a line holds head followed by tail. It looks for the tail, which is several
// times quicker if that starts with a byte that is rare in text, such as '_' or a capital.
func Contains(line []byte, head, tail string) bool { return Count(line, head, tail) > 0 }

// Count returns how often a line holds head followed by tail.
func Count(line []byte, head, tail string) int {
	count, from := 0, 0
	for {
		offset := bytes.Index(line[from:], []byte(tail))
		if offset < 0 {
			return count
		}
		tailStart := from + offset
		if bytes.HasSuffix(line[:tailStart], []byte(head)) {
			count++
		}
		from = tailStart + 1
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
	if raw == "" {
		return ""
	}
	// Most strings have no escapes and are plainly not blank, and those are much quicker to slice than to parse.
	isString := len(raw) > 2 && raw[0] == '"'
	startsVisibly := isString && raw[1] > ' ' && raw[1] < utf8.RuneSelf
	if startsVisibly && !strings.Contains(raw, `\`) {
		return strings.Clone(raw[1 : len(raw)-1])
	}
	return nonBlankText(gjson.Parse(raw))
}

// nonBlankText returns a copy of a value that is a string and not blank, or "".
func nonBlankText(value gjson.Result) string {
	if value.Type != gjson.String || strings.TrimSpace(value.Str) == "" {
		return ""
	}
	return strings.Clone(value.Str)
}

// maxExactInt is the magnitude up to which a JSON number holds every integer exactly.
const maxExactInt = 1 << 53

// Int returns a member that is a number, without its fraction, or nil.
func (o Object) Int(name string) *int64 {
	value := gjson.Parse(o.Raw(name))
	if value.Type != gjson.Number || math.Abs(value.Num) > maxExactInt {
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

// CountOrZero is [Object.Count] for a figure that is left out when it is 0.
func (o Object) CountOrZero(name string) int64 {
	if n := o.Count(name); n != nil {
		return *n
	}
	return 0
}

// Amount is [Object.Count] for a figure that keeps its fraction.
func (o Object) Amount(name string) *float64 {
	value := gjson.Parse(o.Raw(name))
	isInRange := value.Num >= 0 && value.Num <= maxExactInt
	if value.Type != gjson.Number || !isInRange {
		return nil
	}
	return &value.Num
}

// Bool returns a member that is true or false, or nil.
func (o Object) Bool(name string) *bool {
	if raw := o.Raw(name); raw == "true" || raw == "false" {
		return new(raw == "true")
	}
	return nil
}

// True reports whether a member is true.
func (o Object) True(name string) bool { return o.Raw(name) == "true" }

// maxYear is the last year that Time accepts. Times not much later would not fit in nanoseconds since 1970.
const maxYear = 2200

// impossibleTime stands for a time that is out of range. The fold leaves it out and counts it, like any
// other time that cannot be right.
var impossibleTime = time.UnixMilli(1).UTC()

// Time returns, in UTC, a member that is an RFC 3339 string or milliseconds since 1970. It returns the zero
// time for 0 and for anything else, and impossibleTime for a time that is out of range.
func (o Object) Time(name string) time.Time {
	raw := o.Raw(name)
	if raw == "" {
		return time.Time{}
	}
	var at time.Time
	if value := gjson.Parse(raw); value.Type != gjson.Number {
		at, _ = time.Parse(time.RFC3339Nano, value.Str) // A bad stamp gives the zero time.
	} else if value.Num != 0 {
		at = time.UnixMilli(int64(min(max(value.Num, 0), maxExactInt)))
	}
	if at.IsZero() {
		return time.Time{}
	}
	if at.UnixMilli() <= 0 || at.Year() > maxYear {
		return impossibleTime
	}
	return at.UTC()
}

// Object returns a member that is an object, or nil.
func (o Object) Object(name string) Object { return split(o.Raw(name)) }

// IsArray reports whether a member is an array.
func (o Object) IsArray(name string) bool { return strings.HasPrefix(o.Raw(name), "[") }

// Len counts the elements of a member that is an array.
func (o Object) Len(name string) int { return int(gjson.Get(o.Raw(name), "#").Int()) }

// Objects yields the objects in a member that is an array, and skips its other elements.
func (o Object) Objects(name string) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		if !o.IsArray(name) {
			return
		}
		gjson.Parse(o.Raw(name)).ForEach(func(_, value gjson.Result) bool {
			if !value.IsObject() {
				return true
			}
			return yield(split(value.Raw))
		})
	}
}

// Texts returns the strings in a member that is an array, without those that are blank.
func (o Object) Texts(name string) []string {
	if !o.IsArray(name) {
		return nil
	}
	var texts []string
	for _, value := range gjson.Parse(o.Raw(name)).Array() {
		if text := nonBlankText(value); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Pick returns a copy of o with only the named members, in the order that they have in o.
func (o Object) Pick(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return !slices.Contains(names, m.Name) })
}

// Without returns a copy of o without the members of a name.
func (o Object) Without(name string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return m.Name == name })
}

// With returns a copy of o whose last member has this name and JSON text, in place of any of that name.
func (o Object) With(name, json string) Object {
	return append(o.Without(name), Member{Name: name, JSON: json})
}

// JSON returns the object as JSON text.
func (o Object) JSON() string {
	size := len("{}")
	for _, member := range o {
		size += len(member.Name) + len(`"":,`) + len(member.JSON)
	}
	out := append(make([]byte, 0, size), '{')
	for i, member := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, member.Name) // As in Quote, the error needs no action.
		out = append(out, ':')
		out = append(out, member.JSON...)
	}
	return string(append(out, '}'))
}

// Quote returns s as a JSON string, with any invalid UTF-8 replaced.
func Quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // The only error reports that replacement.
	return string(quoted)
}

// Array returns the JSON text of an array of objects.
func Array(objects ...Object) string {
	texts := make([]string, len(objects))
	for i, object := range objects {
		texts[i] = object.JSON()
	}
	return "[" + strings.Join(texts, ",") + "]"
}
