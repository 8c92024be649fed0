package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// JSON writes a value indented.
func JSON[T any](p *Printer, value T) error { return encode(p, value, "  ") }

// JSONLine writes a value on one line, for feeds.
func JSONLine[T any](p *Printer, value T) error { return encode(p, value, "") }

func encode[T any](p *Printer, value T, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON escapes only the controls below U+0020. The others can occur only inside strings.
	data := text.Bytes()
	for {
		i := bytes.IndexFunc(data, func(r rune) bool { return r >= 0x7f && isControl(r) })
		if i < 0 {
			_, err := p.Write(data)
			return err
		}
		r, size := utf8.DecodeRune(data[i:])
		p.write(fmt.Sprintf(`%s\u%04x`, data[:i], r))
		data = data[i+size:]
	}
}
