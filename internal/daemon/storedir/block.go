package storedir

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"

	"github.com/minio/highwayhash"
)

// A block file is a series of records, each laid out like this, in little-endian order:
//
//	length (4) | sequence (8) | time (8) | subject length (2) | subject | [header length (4) | header] | data | checksum (8)
//
// The checksum covers the sequence, the time, the subject, the header and the data.
const (
	prefixSize   = 22
	checksumSize = 8
	// hasHeaderBit is set in the length of a record that has a header.
	hasHeaderBit = 1 << 31
	// skippedBit and tombstoneBit are set in the sequence of a record that holds no message. The first
	// keeps a sequence from being used, and the second deletes an earlier message.
	skippedBit   = 1 << 63
	tombstoneBit = 1 << 62
)

// record is the bytes of one record whose checksum holds.
type record []byte

func (r record) seq() uint64 {
	return binary.LittleEndian.Uint64(r[4:]) &^ (skippedBit | tombstoneBit)
}

func (r record) subject() []byte {
	return r[prefixSize:][:binary.LittleEndian.Uint16(r[20:])]
}

// stretch is a part of a block that holds no record.
type stretch struct {
	offset int
	bytes  []byte
}

// contents is what could and could not be read of a block.
type contents struct {
	records    []record
	unreadable []stretch
	// badEnd is true if the last of the unreadable stretches ends the block. cutShort is true if that
	// stretch is only the start of a record, which is also what an unfinished write leaves.
	badEnd, cutShort bool
}

// newChecksum returns the hash that NATS uses for a stream's metadata, or for one of its blocks.
func newChecksum(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	checksum, _ := highwayhash.New64(key[:]) // it fails only for a key of another size
	return checksum
}

func blockChecksum(stream string, number int) hash.Hash64 {
	return newChecksum(fmt.Sprintf("%s-%d", stream, number))
}

// parseBlock reads an uncompressed block. Unlike NATS, it goes on after a record that it cannot read.
func parseBlock(data []byte, checksum hash.Hash64) contents {
	var c contents
	for offset := 0; offset < len(data); {
		rest := data[offset:]
		if r := parseRecord(rest, checksum); r != nil {
			c.records = append(c.records, r)
			offset += len(r)
			continue
		}
		size := nextRecord(rest, checksum)
		c.unreadable = append(c.unreadable, stretch{offset, rest[:size]})
		c.badEnd = size == len(rest)
		c.cutShort = c.badEnd && (size < prefixSize || declaredLength(rest) > size)
		offset += size
	}
	return c
}

func declaredLength(data []byte) int { return int(binary.LittleEndian.Uint32(data) &^ hasHeaderBit) }

// parseRecord returns the record that data starts with, or nil.
func parseRecord(data []byte, checksum hash.Hash64) record {
	if len(data) < prefixSize+checksumSize {
		return nil
	}
	length := declaredLength(data)
	subjectEnd := prefixSize + int(binary.LittleEndian.Uint16(data[20:]))
	if length > len(data) || length < subjectEnd+checksumSize {
		return nil
	}
	body := data[subjectEnd : length-checksumSize]
	if binary.LittleEndian.Uint32(data)&hasHeaderBit != 0 {
		if !startsWithHeader(body) {
			return nil
		}
		body = body[4:]
	}
	checksum.Reset()
	checksum.Write(data[4:20])
	checksum.Write(data[prefixSize:subjectEnd])
	checksum.Write(body)
	if checksum.Sum64() != binary.LittleEndian.Uint64(data[length-checksumSize:]) {
		return nil
	}
	return data[:length]
}

// startsWithHeader checks the length of a header, which the checksum does not cover, against its end.
func startsWithHeader(body []byte) bool {
	const end = "\r\n\r\n"
	if len(body) < 4 {
		return false
	}
	at := bytes.Index(body[4:], []byte(end))
	return at >= 0 && int(binary.LittleEndian.Uint32(body)) == at+len(end)
}

// nextRecord returns the offset of the first record after the start of data, or the length of data.
func nextRecord(data []byte, checksum hash.Hash64) int {
	for offset := 1; offset+prefixSize+checksumSize <= len(data); offset++ {
		// Hashing at every offset whose length is possible would take minutes in compressed data.
		rest := data[offset:]
		plausible := declaredLength(rest) == prefixSize+checksumSize || bytes.HasPrefix(rest[prefixSize:], []byte("tasklog."))
		if plausible && parseRecord(rest, checksum) != nil {
			return offset
		}
	}
	return len(data)
}

// skipRecord returns a record that uses up the sequence after seq, at the time of an earlier record.
func skipRecord(seq uint64, earlier record, checksum hash.Hash64) record {
	r := make(record, prefixSize, prefixSize+checksumSize)
	binary.LittleEndian.PutUint32(r, prefixSize+checksumSize)
	binary.LittleEndian.PutUint64(r[4:], (seq+1)|skippedBit)
	copy(r[12:20], earlier[12:20])
	checksum.Reset()
	checksum.Write(r[4:20])
	return checksum.Sum(r)
}
