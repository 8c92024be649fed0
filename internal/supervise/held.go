package supervise

import (
	"io"
)

// maxHeld bounds a [Held].
const maxHeld = 1 << 20

// Held is a standard output that waits to learn whether it goes into a receipt. Once it is too
// large for that, it passes through.
type Held struct {
	To     io.Writer
	text   []byte
	passed bool
}

func (h *Held) Write(data []byte) (int, error) {
	if h.passed {
		return h.To.Write(data)
	}
	h.text = append(h.text, data...)
	if len(h.text) > maxHeld {
		return len(data), h.Release()
	}
	return len(data), nil
}

// Release writes what is held.
func (h *Held) Release() error {
	_, err := h.To.Write(h.text)
	h.text, h.passed = nil, true
	return err
}

// Text returns the whole output, and false if it has passed through instead.
func (h *Held) Text() (string, bool) { return string(h.text), !h.passed }
