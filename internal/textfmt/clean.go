package textfmt

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// IsControl reports whether a rune must not reach a terminal. That includes the marks that reorder text,
// which could make one title look like another.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapeControls spells out the control characters in text, and expands its tabs.
func EscapeControls(text string) string {
	var out strings.Builder
	for _, r := range text { // invalid UTF-8 comes out as U+FFFD
		switch {
		case r == '\t':
			out.WriteString("    ")
		case IsControl(r):
			quoted := fmt.Sprintf("%+q", r)
			out.WriteString(quoted[1 : len(quoted)-1])
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Clean returns text as one line that is safe to show.
func Clean(text string) string { return EscapeControls(strings.Join(strings.Fields(text), " ")) }

var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("\x1b(?:\\[[0-?]*[ -/]*[@-~]|\\][^\a\x1b\n]*(?:\a|\x1b\\\\))")
})

// Plain returns output as the text that a terminal would show: valid UTF-8 without colours or cursor
// movements, and of a line that was redrawn only its last state.
func Plain(output string) string {
	lines := strings.Split(escapes().ReplaceAllLiteralString(strings.ToValidUTF8(output, "\uFFFD"), ""), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return strings.Join(lines, "\n")
}

// Head returns the start of a text, in at most size bytes and a mark for any cut.
func Head(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// Tail returns the last lines of a text, in at most size bytes and a mark for any cut.
func Tail(text string, lines, size int) string {
	all := strings.Split(strings.TrimLeft(strings.TrimRight(text, " \t\n"), "\n"), "\n")
	text = strings.Join(all[max(len(all)-lines, 0):], "\n")
	switch {
	case len(text) > size:
		return "…" + strings.ToValidUTF8(text[len(text)-size:], "")
	case len(all) > lines:
		return "…\n" + text
	}
	return text
}
