package wire

import "strings"

// Element returns the text of an element in the XML-like prose that agents write, or "".
// Such text is not always escaped, so it runs from the first opening tag to the last closing one.
func Element(text, name string) string {
	_, rest, _ := strings.Cut(text, "<"+name+">")
	end := strings.LastIndex(rest, "</"+name+">")
	if end < 0 {
		return ""
	}
	return strings.TrimSpace(rest[:end])
}
