package index

import (
	"encoding/binary"
	"io"
	"slices"
)

// A sheet is a stretch of a snapshot: numbers as varints, and strings joined. The strings read from
// one share its memory, so a million rows take few allocations and leave no garbage.

// sheetSizes comes before a sheet's numbers and text.
type sheetSizes struct{ Numbers, Text int64 }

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
	err := binary.Write(w, binary.LittleEndian, sheetSizes{int64(len(s.numbers)), int64(len(s.joined))})
	if err == nil {
		_, err = w.Write(append(s.numbers, s.joined...))
	}
	s.numbers, s.joined = s.numbers[:0], s.joined[:0]
	return err
}

// sheetReader gives back what was put, in the same order. It trusts the snapshot's checksums.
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
	size := int(sizes.Numbers + sizes.Text)
	s.buffer = slices.Grow(s.buffer[:0], size)[:size]
	_, err := io.ReadFull(r, s.buffer)
	s.numbers, s.joined = s.buffer[:sizes.Numbers], string(s.buffer[sizes.Numbers:])
	return err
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
