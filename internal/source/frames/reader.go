package frames

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSize is the most bytes in a frame.
	MaxSize = 32 << 20
	// MaxDepth is how deeply the objects and arrays of a frame may be nested.
	MaxDepth = 128

	// chunkSize is the most that is read at once, and how much is returned of a piece that is too long.
	chunkSize = 64 << 10
	// maxLine leaves room for a prefix before the largest frame.
	maxLine = MaxSize + chunkSize
	// maxBuffer has room for one more read after the longest line, which shows that a line is too long.
	maxBuffer = maxLine + chunkSize
	// maxLookahead is how much white space the reader looks past to decide what a bracket begins.
	maxLookahead = chunkSize / 4
)

// AsUTF8 returns r as UTF-8 without a byte order mark. It converts UTF-16 that starts with such a mark.
func AsUTF8(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, chunkSize), unicode.BOMOverride(transform.Nop))
}

// Piece is a line of the input, or an object that spans several.
type Piece struct {
	// Text is valid until the next call of [Reader.Next].
	Text []byte
	// Line is the number of the line on which the piece starts, from 1.
	Line int
	// TooLong is true if Text is only the start of the piece.
	TooLong bool
	// InArray is true for an element of a JSON array.
	InArray bool
	// Indented is true for an object that spanned several lines.
	Indented bool
	// InLog is true if the piece came after a timestamp, so that any program may have written it.
	InLog bool
	// Masked is true if Text has null in place of a value that the log masked as a secret.
	Masked bool
}

// Reader cuts UTF-8 text into pieces, and removes its colour codes. It returns a piece as soon as its end
// has arrived, so it is fit for a live pipe.
type Reader struct {
	source io.Reader
	// err is the source's first error, after which the source is not read again.
	err error
	// buffer[start:] has been read from the source and not yet consumed.
	buffer []byte
	start  int
	// firstBuffer goes back to firstBuffers at the end of the input.
	firstBuffer *[chunkSize]byte
	// line is the number of the line at start.
	line int
	// afterCR is true if the last byte consumed was a CR, so that an LF after it is the same line break.
	afterCR bool
	// inArray is true between the brackets of an array of objects.
	inArray bool
	// scratch holds the text of a piece that is not a slice of buffer.
	scratch []byte
	colours colourFilter

	logObject logObject
	// unread is a line that ended logObject, and is yet to be returned. Its Text is nil if there is none.
	unread logLine
}

// NewReader returns a reader of text that has been through [AsUTF8].
func NewReader(text io.Reader) *Reader {
	first := firstBuffers.Get().(*[chunkSize]byte)
	return &Reader{source: text, buffer: first[:0], firstBuffer: first, line: 1}
}

// firstBuffers holds the buffers with which readers begin. A backfill reads thousands of files that are smaller.
var firstBuffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// Next returns the next piece that is not blank. At the end it returns io.EOF, or the source's error.
func (r *Reader) Next() (Piece, error) {
	piece, err := r.nextJoined()
	if errors.Is(err, io.EOF) && r.firstBuffer != nil {
		firstBuffers.Put(r.firstBuffer)
		*r = Reader{err: io.EOF}
	}
	if piece.InLog && !piece.TooLong {
		piece.Text, piece.Masked = nullMaskedValues(piece.Text)
	}
	return piece, err
}

// nextPiece returns the next line that is not blank, or the next object that has nothing before it on its lines.
func (r *Reader) nextPiece() (Piece, error) {
	for {
		char, ok := r.peek(0)
		switch {
		case !ok:
			return Piece{}, r.err
		case isSpace(char), r.inArray && char == ',':
			r.consume(char)
		case r.inArray && char == ']':
			r.inArray = false
			r.consume(char)
		case char == '[' && r.atArrayOfObjects():
			r.inArray = true
			r.consume(char)
		case char == '{' && (r.inArray || r.atIndentedObject()):
			return r.nextObject(), nil
		default:
			piece := r.nextLine()
			cutShortByError := r.err != nil && !errors.Is(r.err, io.EOF) && r.start == len(r.buffer)
			if cutShortByError {
				return Piece{}, r.err
			}
			return piece, nil
		}
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || isLineBreak(c) }

func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }

// consume moves past c, the byte at the start, and counts lines that end in LF, CRLF or CR.
func (r *Reader) consume(c byte) {
	if c == '\r' || (c == '\n' && !r.afterCR) {
		r.line++
	}
	r.afterCR = c == '\r'
	r.start++
}

// peek returns the byte at an offset from the start, and waits for it if need be.
// It reports false if the input ends before that byte.
func (r *Reader) peek(offset int) (byte, bool) {
	for r.start+offset >= len(r.buffer) {
		if !r.fill() {
			return 0, false
		}
	}
	return r.buffer[r.start+offset], true
}

// fill reads from the source once, and reports false at the end of the input. It may move the
// unconsumed bytes, so only offsets from start stay valid.
func (r *Reader) fill() bool {
	if r.err != nil {
		return false
	}
	r.makeRoom()
	end := len(r.buffer)
	n, err := r.source.Read(r.buffer[end:min(cap(r.buffer), end+chunkSize)])
	n = len(r.colours.strip(r.buffer[end : end+n]))
	r.buffer = r.buffer[:end+n]
	r.err = err
	return n > 0 || err == nil
}

// makeRoom grows a buffer that is full and mostly unconsumed. Otherwise it moves the unconsumed bytes to
// the front whenever that is needed or worthwhile, so that short lines stay within the first few pages.
func (r *Reader) makeRoom() {
	unconsumed := r.buffer[r.start:]
	isFull := len(r.buffer) == cap(r.buffer)
	mostlyUnconsumed := len(unconsumed) > cap(r.buffer)/2
	switch {
	case isFull && mostlyUnconsumed && cap(r.buffer) < maxBuffer:
		r.buffer = grow(unconsumed, cap(r.buffer))
		r.start = 0
	case isFull || r.start >= chunkSize/2:
		n := copy(r.buffer, unconsumed)
		r.buffer = r.buffer[:n]
		r.start = 0
	}
}

// grow returns a copy of data in a buffer that is much larger than oldSize. Growing in few steps leaves
// little garbage, and pages that are never used cost nothing.
func grow(data []byte, oldSize int) []byte {
	const factor = 9
	size := min(max(factor*oldSize, chunkSize), maxBuffer)
	return append(make([]byte, 0, size), data...)
}

// atArrayOfObjects reports whether an object follows the bracket at the start.
func (r *Reader) atArrayOfObjects() bool {
	for offset := 1; offset < maxLookahead; offset++ {
		char, ok := r.peek(offset)
		if !ok {
			return false
		}
		if !isSpace(char) {
			return char == '{'
		}
	}
	return false
}

// atIndentedObject reports whether the brace at the start is the last thing on its line, as it is in
// indented JSON.
func (r *Reader) atIndentedObject() bool {
	for offset := 1; offset < maxLookahead; offset++ {
		char, ok := r.peek(offset)
		if !ok {
			return false
		}
		if char != ' ' && char != '\t' {
			return isLineBreak(char)
		}
	}
	return false
}

// nextLine consumes and returns the text up to the next line break, without trailing spaces.
// Of a line that is longer than maxLine it keeps only the first chunk.
func (r *Reader) nextLine() Piece {
	piece := Piece{Line: r.line}
	r.afterCR = false
	length := 0 // This much of the line is in the buffer from start on, and has been searched.
	for {
		more, foundBreak := lengthToLineBreak(r.buffer[r.start+length:])
		length += more
		if length > maxLine && !piece.TooLong {
			piece.TooLong = true
			r.scratch = append(r.scratch[:0], r.buffer[r.start:r.start+chunkSize]...)
		}
		if piece.TooLong {
			r.start += length
			length = 0
		}
		if foundBreak || !r.fill() {
			break
		}
	}
	if piece.TooLong {
		piece.Text = r.scratch
		return piece
	}
	piece.Text = bytes.TrimRight(r.buffer[r.start:r.start+length], " \t")
	r.start += length
	return piece
}

// lengthToLineBreak returns how many bytes of text come before its first CR or LF, and whether it has one.
// Two searches for one byte are much quicker than one for either.
func lengthToLineBreak(text []byte) (length int, found bool) {
	if lf := bytes.IndexByte(text, '\n'); lf >= 0 {
		text = text[:lf]
		found = true
	}
	if cr := bytes.IndexByte(text, '\r'); cr >= 0 {
		return cr, true
	}
	return len(text), found
}

// nextObject consumes the object at the start, and returns it without the white space between its tokens.
// It stops early at a byte that no object can have there, so that a stray brace does not swallow the
// frames after it. Of an object that is larger than MaxSize it returns only the first chunk.
func (r *Reader) nextObject() Piece {
	piece := Piece{Line: r.line, InArray: r.inArray}
	r.scratch = r.scratch[:0]
	var nest nesting
	// previous is the last byte outside strings that was not white space. A colon admits the first brace.
	previous := byte(':')
	for {
		char, ok := r.peek(0)
		if !ok {
			break
		}
		if nest.inString && isLineBreak(char) {
			break
		}
		significant := nest.inString || !isSpace(char)
		if significant && !nest.inString {
			if !canFollow(previous, char) {
				break
			}
			previous = char
		}

		r.consume(char)
		piece.TooLong = len(r.scratch) > MaxSize
		if significant && !piece.TooLong {
			if len(r.scratch) == cap(r.scratch) {
				r.scratch = grow(r.scratch, len(r.scratch))
			}
			r.scratch = append(r.scratch, char)
		}
		nest.advance(char)
		if nest.depth == 0 {
			break
		}
	}
	piece.Text = r.scratch
	piece.Indented = r.line > piece.Line
	if piece.TooLong {
		piece.Text = r.scratch[:chunkSize]
	}
	return piece
}

// canFollow reports whether JSON allows next after previous, both outside strings. It checks only what
// comes before and after an opening brace, which is enough to notice where another frame begins.
func canFollow(previous, next byte) bool {
	if previous == '{' {
		return next == '"' || next == '}'
	}
	if next == '{' {
		return previous == ':' || previous == ',' || previous == '['
	}
	return true
}
