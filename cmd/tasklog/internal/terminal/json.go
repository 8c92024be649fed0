package terminal

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// JSON writes a value indented.
func JSON[T any](p *Printer, value T) error {
	data, err := codec.MarshalIndent(value)
	if err != nil {
		return err
	}
	return p.writeJSON(data)
}

// JSONLine writes a value on one line, for feeds.
func JSONLine[T any](p *Printer, value T) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	return p.writeJSON(data)
}

// writeJSON writes JSON and a line end. The encoder escapes only the controls below U+0020, so the others
// are escaped here. They can occur only inside strings.
func (p *Printer) writeJSON(data []byte) error {
	isRawControl := func(r rune) bool { return r >= 0x7f && textfmt.IsControl(r) }
	for i := bytes.IndexFunc(data, isRawControl); i >= 0; i = bytes.IndexFunc(data, isRawControl) {
		r, size := utf8.DecodeRune(data[i:])
		p.write(fmt.Sprintf(`%s\u%04x`, data[:i], r))
		data = data[i+size:]
	}
	_, err := p.Write(append(data, '\n'))
	return err
}
