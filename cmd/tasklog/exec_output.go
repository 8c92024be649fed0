package main

import "io"

// maxReceiptOutput is the most output that goes into a receipt.
const maxReceiptOutput = 1 << 20

// receiptBuffer holds a command's standard output back under `exec --json`, until it is known whether the
// output belongs in a receipt. Output that grows too large for a receipt is flushed.
type receiptBuffer struct {
	stdout io.Writer
	// data is all output so far, or nil once flushed is true.
	data []byte
	// flushed is true once writes go straight to stdout.
	flushed bool
}

func (b *receiptBuffer) Write(data []byte) (int, error) {
	if b.flushed {
		return b.stdout.Write(data)
	}
	b.data = append(b.data, data...)
	if len(b.data) > maxReceiptOutput {
		return len(data), b.flush()
	}
	return len(data), nil
}

// flush writes what is buffered, and lets all later output through.
func (b *receiptBuffer) flush() error {
	_, err := b.stdout.Write(b.data)
	b.data = nil
	b.flushed = true
	return err
}
