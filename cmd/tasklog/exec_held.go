package main

import "io"

// maxHeldOutput is the most output that goes into a receipt.
const maxHeldOutput = 1 << 20

// heldOutput is a standard output that waits to learn whether it goes into a receipt. Once it is too
// large for that, it passes through.
type heldOutput struct {
	to       io.Writer
	text     []byte
	released bool
}

func (h *heldOutput) Write(data []byte) (int, error) {
	if h.released {
		return h.to.Write(data)
	}
	h.text = append(h.text, data...)
	if len(h.text) > maxHeldOutput {
		return len(data), h.release()
	}
	return len(data), nil
}

// release writes what is held, and lets all later output through.
func (h *heldOutput) release() error {
	_, err := h.to.Write(h.text)
	h.text = nil
	h.released = true
	return err
}

// whole returns all of the output, and false if it has passed through instead.
func (h *heldOutput) whole() (string, bool) { return string(h.text), !h.released }
