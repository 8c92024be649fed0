package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// A sheet is a stretch of a snapshot: numbers as varints, and strings joined. The strings read from
// one share its memory, so a million rows take few allocations and leave no garbage.

// sheetSizes comes before a sheet's numbers and text.
// It holds a checksum of them, and one of itself.
type sheetSizes struct {
	Numbers, Text int64
	Sum, OwnSum   uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var errBadSheet = errors.New("a checksum is wrong")

func (s sheetSizes) ownSum() uint32 {
	return crc32.Checksum(fmt.Append(nil, s.Numbers, s.Text, s.Sum), castagnoli)
}

type sheetWriter struct{ numbers, joined []byte }

func (s *sheetWriter) put(numbers ...int64) {
	for _, n := range numbers {
		s.numbers = binary.AppendVarint(s.numbers, n)
	}
}

func (s *sheetWriter) putText(texts ...string) {
	for _, text := range texts {
		s.put(int64(len(text)))
		s.joined = append(s.joined, text...)
	}
}

// flush writes the sheet, and starts the next.
func (s *sheetWriter) flush(w io.Writer) error {
	data := append(s.numbers, s.joined...)
	sizes := sheetSizes{Numbers: int64(len(s.numbers)), Text: int64(len(s.joined)), Sum: crc32.Checksum(data, castagnoli)}
	sizes.OwnSum = sizes.ownSum()
	err := binary.Write(w, binary.LittleEndian, sizes)
	if err == nil {
		_, err = w.Write(data)
	}
	s.numbers, s.joined = s.numbers[:0], s.joined[:0]
	return err
}

// sheetReader gives back what was put, in the same order.
type sheetReader struct {
	buffer, numbers []byte
	joined          string
}

// fill goes on to the next sheet.
func (s *sheetReader) fill(r io.Reader) error {
	var sizes sheetSizes
	if err := binary.Read(r, binary.LittleEndian, &sizes); err != nil {
		return err
	}
	if sizes.OwnSum != sizes.ownSum() {
		return errBadSheet
	}
	size := int(sizes.Numbers + sizes.Text)
	s.buffer = slices.Grow(s.buffer[:0], size)[:size]
	if _, err := io.ReadFull(r, s.buffer); err != nil {
		return err
	}
	if sizes.Sum != crc32.Checksum(s.buffer, castagnoli) {
		return errBadSheet
	}
	s.numbers, s.joined = s.buffer[:sizes.Numbers], string(s.buffer[sizes.Numbers:])
	return nil
}

func (s *sheetReader) next() int64 {
	n, size := binary.Varint(s.numbers)
	s.numbers = s.numbers[size:]
	return n
}

func (s *sheetReader) text() (text string) {
	length := s.next()
	text, s.joined = s.joined[:length], s.joined[length:]
	return text
}
