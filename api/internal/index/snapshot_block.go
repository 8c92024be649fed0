package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// A block is the unit in which a snapshot is written and checked. It has three parts:
//
//	a blockHeader, in little-endian order
//	the numbers, as signed varints
//	the strings, concatenated, with the length of each among the numbers
//
// The strings that are read from a block share one allocation, so that loading a million rows takes few
// allocations and leaves no garbage.

// blockHeader is written with encoding/binary, so the order and the types of its fields are part of the format.
type blockHeader struct {
	NumberBytes, StringBytes int64
	BodyChecksum             uint32
	// HeaderChecksum covers the other fields, so that a damaged size is caught before memory is allocated for it.
	HeaderChecksum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var errBadChecksum = errors.New("a checksum is wrong")

func (h blockHeader) computeChecksum() uint32 {
	return crc32.Checksum(fmt.Append(nil, h.NumberBytes, h.StringBytes, h.BodyChecksum), castagnoli)
}

// blockWriter gathers the values of one block at a time.
type blockWriter struct{ numbers, strings []byte }

func (w *blockWriter) writeInt(n int64) { w.numbers = binary.AppendVarint(w.numbers, n) }

func (w *blockWriter) writeUint(n uint64) { w.writeInt(int64(n)) }

func (w *blockWriter) writeLen(n int) { w.writeInt(int64(n)) }

func (w *blockWriter) writeString(text string) {
	w.writeLen(len(text))
	w.strings = append(w.strings, text...)
}

// flush writes the block to out, and starts the next one.
func (w *blockWriter) flush(out io.Writer) error {
	body := append(w.numbers, w.strings...)
	header := blockHeader{
		NumberBytes:  int64(len(w.numbers)),
		StringBytes:  int64(len(w.strings)),
		BodyChecksum: crc32.Checksum(body, castagnoli),
	}
	header.HeaderChecksum = header.computeChecksum()
	if err := binary.Write(out, binary.LittleEndian, header); err != nil {
		return err
	}
	if _, err := out.Write(body); err != nil {
		return err
	}
	w.numbers = w.numbers[:0]
	w.strings = w.strings[:0]
	return nil
}

// blockReader returns the values of a block in the order in which they were written. Its read methods
// cannot fail, because nextBlock has verified the checksums.
type blockReader struct {
	// body is reused from one block to the next.
	body []byte
	// numbers and strings are what is left to read of the block.
	numbers []byte
	strings string
}

// nextBlock reads and verifies a block.
func (r *blockReader) nextBlock(in io.Reader) error {
	var header blockHeader
	if err := binary.Read(in, binary.LittleEndian, &header); err != nil {
		return err
	}
	if header.HeaderChecksum != header.computeChecksum() {
		return errBadChecksum
	}
	size := int(header.NumberBytes + header.StringBytes)
	r.body = slices.Grow(r.body[:0], size)[:size]
	if _, err := io.ReadFull(in, r.body); err != nil {
		return err
	}
	if header.BodyChecksum != crc32.Checksum(r.body, castagnoli) {
		return errBadChecksum
	}
	r.numbers = r.body[:header.NumberBytes]
	r.strings = string(r.body[header.NumberBytes:])
	return nil
}

func (r *blockReader) readInt() int64 {
	n, size := binary.Varint(r.numbers)
	r.numbers = r.numbers[size:]
	return n
}

func (r *blockReader) readUint() uint64 { return uint64(r.readInt()) }

func (r *blockReader) readLen() int { return int(r.readInt()) }

func (r *blockReader) readString() string {
	length := r.readLen()
	text := r.strings[:length]
	r.strings = r.strings[length:]
	return text
}
