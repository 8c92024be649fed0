package outfile

import (
	"bytes"
	"strings"
)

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
