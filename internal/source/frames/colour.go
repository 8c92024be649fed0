package frames

import "bytes"

const escape = 0x1b

// colourFilter removes a terminal's control sequences, such as colour codes, from text that arrives in
// parts. That changes no valid frame, because JSON cannot hold a raw escape byte even in a string.
type colourFilter struct {
	// afterEscape is true just after an escape byte, and inSequence from the bracket after that to the
	// sequence's final letter.
	afterEscape, inSequence bool
}

// strip removes the sequences from the next part of the text, in place, and returns what is left.
func (f *colourFilter) strip(part []byte) []byte {
	if !f.afterEscape && !f.inSequence && bytes.IndexByte(part, escape) < 0 {
		return part
	}
	kept := part[:0]
	for _, c := range part {
		if !f.drops(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// drops reports whether the next byte is part of a sequence. A sequence that is cut short ends at the first
// byte that it cannot hold, and that byte is kept.
func (f *colourFilter) drops(c byte) bool {
	isParameter := f.inSequence && '0' <= c && c <= '?'
	isFinal := f.inSequence && ('a' <= c && c <= 'z' || 'A' <= c && c <= 'Z')
	f.inSequence = isParameter || (f.afterEscape && c == '[')
	f.afterEscape = c == escape
	return f.afterEscape || f.inSequence || isFinal
}
