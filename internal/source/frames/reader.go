// Package frames finds JSON objects in text as people really save it: one to a line behind any
// prefix, among other text, indented, or in an array. It holds at most one frame in memory.
package frames

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSize is the most bytes in a frame.
	MaxSize = 32 << 20
	// MaxDepth is how deeply the objects and arrays of a frame may be nested.
	MaxDepth = 128

	chunk = 64 << 10
	// maxLine leaves room for a prefix before the largest frame.
	maxLine = MaxSize + chunk
)

// Decode returns r as UTF-8 without a byte order mark.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, chunk), unicode.BOMOverride(transform.Nop))
}

// Piece is a line of the input, or an object that spans several.
type Piece struct {
	// Text is good until the next call of Next.
	Text []byte
	// Line is the number of the line on which the piece starts, from 1.
	Line int
	// TooLong is true if Text is only the start of it.
	TooLong bool
	// InArray is true for an element of a JSON array.
	InArray bool
}

// Reader cuts UTF-8 text into pieces.
type Reader struct {
	source io.Reader
	err    error
	// buffer[start:] is read and not yet used.
	buffer  []byte
	start   int
	line    int
	afterCR bool
	inArray bool
	// object holds a piece that is not a stretch of the buffer.
	object []byte
}

// NewReader returns a reader of text that has been through [Decode].
func NewReader(text io.Reader) *Reader {
	return &Reader{source: text, buffer: make([]byte, 0, chunk), line: 1}
}

// Next returns the next piece that is not blank, or io.EOF.
func (r *Reader) Next() (Piece, error) {
	for {
		c, ok := r.peek(0)
		switch {
		case !ok:
			return Piece{}, r.err
		case isSpace(c), r.inArray && c == ',':
			r.skip(c)
		case r.inArray && c == ']':
			r.inArray = false
			r.skip(c)
		case c == '[' && r.opensArray():
			r.inArray = true
			r.skip(c)
		case c == '{' && (r.inArray || r.endsLine(1)):
			return r.nextObject(), nil
		default:
			piece := r.nextLine()
			if r.err != nil && !errors.Is(r.err, io.EOF) && r.start == len(r.buffer) {
				return Piece{}, r.err
			}
			return piece, nil
		}
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

// skip uses up one byte, and counts lines that end in LF, CRLF or CR.
func (r *Reader) skip(c byte) {
	if c == '\r' || c == '\n' && !r.afterCR {
		r.line++
	}
	r.afterCR = c == '\r'
	r.start++
}

// peek returns the byte at an offset from the start, waiting for it if need be.
func (r *Reader) peek(offset int) (byte, bool) {
	for r.start+offset >= len(r.buffer) {
		if !r.fill() {
			return 0, false
		}
	}
	return r.buffer[r.start+offset], true
}

// fill reads more. It reports false at the end of the input.
func (r *Reader) fill() bool {
	if r.err != nil {
		return false
	}
	unused := r.buffer[r.start:]
	if len(unused) > cap(r.buffer)/2 && cap(r.buffer) < maxLine+chunk && len(r.buffer) == cap(r.buffer) {
		r.buffer, r.start = grown(unused, cap(r.buffer)), 0
	} else if r.start >= chunk/2 || len(r.buffer) == cap(r.buffer) {
		r.buffer, r.start = r.buffer[:copy(r.buffer, unused)], 0
	}
	var n int
	n, r.err = r.source.Read(r.buffer[len(r.buffer):min(cap(r.buffer), len(r.buffer)+chunk)])
	r.buffer = r.buffer[:len(r.buffer)+n]
	return n > 0 || r.err == nil
}

// grown returns data in a buffer much larger than one of a size. Growing in few steps leaves little
// garbage, and pages that are never used cost nothing.
func grown(data []byte, size int) []byte {
	return append(make([]byte, 0, min(max(9*size, chunk), maxLine+chunk)), data...)
}

// opensArray reports whether an object follows the bracket at the start.
func (r *Reader) opensArray() bool {
	for offset := 1; offset < chunk/4; offset++ {
		if c, ok := r.peek(offset); !ok || !isSpace(c) {
			return c == '{'
		}
	}
	return false
}

// endsLine reports whether the line has nothing but spaces from an offset on.
func (r *Reader) endsLine(offset int) bool {
	for ; offset < chunk/4; offset++ {
		if c, ok := r.peek(offset); !ok || c != ' ' && c != '\t' {
			return c == '\n' || c == '\r'
		}
	}
	return false
}

func (r *Reader) nextLine() Piece {
	piece := Piece{Line: r.line}
	r.afterCR = false
	length := 0
	for {
		rest := r.buffer[r.start+length:]
		end := bytes.IndexByte(rest, '\n')
		if end >= 0 {
			rest = rest[:end]
		}
		if cr := bytes.IndexByte(rest, '\r'); cr >= 0 {
			rest, end = rest[:cr], cr
		}
		if length += len(rest); length > maxLine || piece.TooLong {
			if !piece.TooLong {
				piece.TooLong, r.object = true, append(r.object[:0], r.buffer[r.start:r.start+chunk]...)
			}
			r.start, length = r.start+length, 0
		}
		if end >= 0 || !r.fill() {
			break
		}
	}
	piece.Text = bytes.TrimRight(r.buffer[r.start:r.start+length], " \t")
	if r.start += length; piece.TooLong {
		piece.Text = r.object
	}
	return piece
}

// nextObject returns the object at the start, without the white space between its tokens. It stops
// early at what no object can hold, so that a stray brace does not swallow the frames after it.
func (r *Reader) nextObject() Piece {
	piece := Piece{Line: r.line, InArray: r.inArray}
	r.object = r.object[:0]
	var nest nesting
	for previous := byte(':'); ; {
		c, ok := r.peek(0)
		inString := nest.inString
		if !ok || inString && (c == '\n' || c == '\r') {
			break
		}
		if !inString && !isSpace(c) {
			if c == '{' && previous != ':' && previous != ',' && previous != '[' || previous == '{' && c != '"' && c != '}' {
				break
			}
			previous = c
		}
		r.skip(c)
		if piece.TooLong = len(r.object) > MaxSize; !piece.TooLong && (inString || !isSpace(c)) {
			if len(r.object) == cap(r.object) {
				r.object = grown(r.object, len(r.object))
			}
			r.object = append(r.object, c)
		}
		if nest.step(c); nest.depth == 0 {
			break
		}
	}
	if piece.Text = r.object; piece.TooLong {
		piece.Text = r.object[:chunk]
	}
	return piece
}
