package textfmt

import "strings"

// Head returns at most the first maxBytes of text, followed by an ellipsis if it cut anything off.
// It does not split a character.
func Head(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

// Tail returns at most the last maxLines and maxBytes of text, after an ellipsis if it cut anything off.
// It ignores empty lines at the start and white space at the end, and does not split a character.
func Tail(text string, maxLines, maxBytes int) string {
	text = strings.TrimRight(text, " \t\n")
	text = strings.TrimLeft(text, "\n")
	lines := strings.Split(text, "\n")
	dropped := max(len(lines)-maxLines, 0)
	tail := strings.Join(lines[dropped:], "\n")
	switch {
	case len(tail) > maxBytes:
		return "…" + strings.ToValidUTF8(tail[len(tail)-maxBytes:], "")
	case dropped > 0:
		return "…\n" + tail
	}
	return tail
}
