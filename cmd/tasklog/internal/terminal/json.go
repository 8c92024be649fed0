package terminal

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// JSON writes a value as indented JSON.
func JSON[T any](p *Printer, value T) error {
	data, err := codec.MarshalIndent(value)
	if err != nil {
		return err
	}
	return p.writeJSON(data)
}

// JSONLine writes a value as JSON on one line, for feeds.
func JSONLine[T any](p *Printer, value T) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	return p.writeJSON(data)
}

// writeJSON writes encoded JSON and a line end. It escapes the controls that the encoder does not, which is
// safe because they can occur only inside strings.
func (p *Printer) writeJSON(data []byte) error {
	for {
		at := bytes.IndexFunc(data, isUnescapedControl)
		if at < 0 {
			break
		}
		control, size := utf8.DecodeRune(data[at:])
		p.write(fmt.Sprintf(`%s\u%04x`, data[:at], control))
		data = data[at+size:]
	}
	_, err := p.Write(append(data, '\n'))
	return err
}

// isUnescapedControl reports whether r is a control that the encoder leaves alone. It escapes only those
// below U+0020.
func isUnescapedControl(r rune) bool { return r >= 0x7f && textfmt.IsControl(r) }
