package outfile

import (
	"bytes"
	"strings"
)

// maxLine is the length at which [Lines] stops waiting for a newline and passes on what it has.
const maxLine = 1 << 20

// Lines is a writer that splits its input into lines. Call [Lines.Flush] after the last write.
type Lines struct {
	// Each is called with each line, without its newline. An error from it fails the write.
	Each func(line string) error
	// partial is the start of a line whose newline has not arrived yet.
	partial []byte
}

func (l *Lines) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		l.partial = append(l.partial, line...)
		complete := line[len(line)-1] == '\n'
		if complete || len(l.partial) >= maxLine {
			if err := l.Flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

// Flush passes on the buffered line, if there is one, even though it may have no newline.
func (l *Lines) Flush() error {
	line := string(l.partial)
	l.partial = l.partial[:0]
	if line == "" {
		return nil
	}
	return l.Each(strings.TrimSuffix(line, "\n"))
}
