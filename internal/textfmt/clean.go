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

// EscapeControls replaces each tab in text with four spaces, each other control character with its Go escape,
// such as \x1b, and invalid UTF-8 with U+FFFD.
func EscapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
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

// ciCommand matches the start of what a CI system would obey in a job's output: GitHub's `::error::` after any
// indent, and `##[error]`, `##vso[` or `##teamcity[` anywhere.
var ciCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^([\s\p{Z}]*:)(:.*::)|(#)(#(?:vso|teamcity)?\[)`)
})

// EscapeCICommands puts a backslash into each command of a CI system in a line.
func EscapeCICommands(line string) string {
	if !strings.Contains(line, "::") && !strings.Contains(line, "##") {
		return line
	}
	// One command may lie within another.
	for ciCommand().MatchString(line) {
		line = ciCommand().ReplaceAllString(line, `$1$3\$2$4`)
	}
	return line
}

// Clean returns text as one line that is safe to show. Each run of white space becomes one space.
func Clean(text string) string {
	oneLine := strings.Join(strings.Fields(text), " ")
	return EscapeControls(oneLine)
}

// ansiSequences matches the sequences that programs print to drive a terminal.
var ansiSequences = sync.OnceValue(func() *regexp.Regexp {
	const (
		// A control sequence sets a colour or moves the cursor.
		csi = "\\[[0-?]*[ -/]*[@-~]"
		// An operating system command sets a window title or starts a link.
		osc = "\\][^\a\x1b\n]*(?:\a|\x1b\\\\)"
	)
	return regexp.MustCompile("\x1b(?:" + csi + "|" + osc + ")")
})

// Plain returns a program's output as the text that a terminal would show: valid UTF-8 without colours or
// cursor movements. Of a line that was redrawn with carriage returns, only the last state is kept.
func Plain(output string) string {
	output = strings.ToValidUTF8(output, "\uFFFD")
	output = ansiSequences().ReplaceAllLiteralString(output, "")
	lines := strings.Split(output, "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lastRedraw := strings.LastIndexByte(line, '\r') + 1
		lines[i] = line[lastRedraw:]
	}
	return strings.Join(lines, "\n")
}
