package claude

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// firstBlock returns the first content block of a frame's message that has the given type, or nil.
func firstBlock(frame wire.Object, blockType string) wire.Object {
	for block := range frame.Object("message").Objects("content") {
		if block.Text("type") == blockType {
			return block
		}
	}
	return nil
}

// plainText returns a member that is a string, or the text of one that is a list of blocks.
func plainText(object wire.Object, member string) string {
	if !object.IsArray(member) {
		return object.Text(member)
	}
	texts := object.Texts(member)
	for block := range object.Objects(member) {
		if text := block.Text("text"); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// containsAny reports whether a line contains one of the fragments.
//
// Callers pass only the end of the name that they look for, such as `_use"` for "tool_use". A search is
// much quicker if its first byte is rare in prose.
func containsAny(line []byte, fragments ...string) bool {
	return slices.ContainsFunc(fragments, func(fragment string) bool { return bytes.Contains(line, []byte(fragment)) })
}

// lazyRegexp compiles a pattern on first use.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// cutLast is [strings.Cut] at the last occurrence of a separator.
func cutLast(text, separator string) (before, after string, found bool) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+len(separator):], true
}
