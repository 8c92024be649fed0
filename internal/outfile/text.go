package outfile

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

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

// maxLine is where [Lines] breaks a line.
const maxLine = 1 << 20

// Lines is a writer that passes on whole lines, without their ends.
type Lines struct {
	Each    func(line string) error
	partial []byte
}

func (l *Lines) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		l.partial = append(l.partial, line...)
		if line[len(line)-1] == '\n' || len(l.partial) >= maxLine {
			if err := l.Flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

// Flush passes on a last line that has no end.
func (l *Lines) Flush() error {
	line := string(l.partial)
	l.partial = l.partial[:0]
	if line == "" {
		return nil
	}
	return l.Each(strings.TrimSuffix(line, "\n"))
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
