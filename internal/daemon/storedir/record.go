package storedir

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/minio/highwayhash"
)

// A block file is a series of records, each laid out like this, in little-endian order:
//
//	length (4) | sequence (8) | time (8) | subject length (2) | subject | [header length (4) | header] | data | checksum (8)
//
// The checksum covers the sequence, the time, the subject, the header and the data.
const (
	seqOffset           = 4
	timeOffset          = 12
	subjectLengthOffset = 20
	// prefixSize is the size of the fields before the subject.
	prefixSize       = 22
	headerLengthSize = 4
	checksumSize     = 8
	// emptyRecordSize is the size of a record with no subject, header or data. No record is smaller.
	emptyRecordSize = prefixSize + checksumSize

	// hasHeaderBit is set in the length of a record that has a header.
	hasHeaderBit = 1 << 31
	// skippedBit and tombstoneBit are set in the sequence of a record that holds no message. The first
	// keeps a sequence from being used, and the second deletes an earlier message.
	skippedBit   = 1 << 63
	tombstoneBit = 1 << 62
)

// record is the bytes of one record whose checksum is valid.
type record []byte

func (r record) seq() uint64 {
	return binary.LittleEndian.Uint64(r[seqOffset:]) &^ (skippedBit | tombstoneBit)
}

func (r record) subject() []byte {
	length := binary.LittleEndian.Uint16(r[subjectLengthOffset:])
	return r[prefixSize:][:length]
}

// span is a range of a block's bytes that holds no valid record.
type span struct {
	offset int
	bytes  []byte
}

// contents is what could and could not be read of a block.
type contents struct {
	records    []record
	unreadable []span
	// endsUnreadable is true if the last unreadable span reaches the end of the block.
	endsUnreadable bool
	// endsMidRecord is true if that span is only the start of a record. It implies endsUnreadable.
	endsMidRecord bool
}

// onlyTornWrite reports whether the block's one flaw is an incomplete record at its end, which is what an
// unfinished write leaves.
func (c contents) onlyTornWrite() bool { return c.endsMidRecord && len(c.unreadable) == 1 }

// newChecksum returns the hash that NATS uses for a stream's metadata, or for one of its blocks.
func newChecksum(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	checksum, _ := highwayhash.New64(key[:]) // New64 fails only for a key of another size.
	return checksum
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
		c.unreadable = append(c.unreadable, span{offset: offset, bytes: rest[:size]})
		c.endsUnreadable = size == len(rest)
		c.endsMidRecord = c.endsUnreadable && (size < prefixSize || declaredLength(rest) > size)
		offset += size
	}
	return c
}

// declaredLength returns the length field of the record that data starts with.
func declaredLength(data []byte) int { return int(binary.LittleEndian.Uint32(data) &^ hasHeaderBit) }

// parseRecord returns the record that data starts with, or nil.
func parseRecord(data []byte, checksum hash.Hash64) record {
	if len(data) < emptyRecordSize {
		return nil
	}
	length := declaredLength(data)
	subjectEnd := prefixSize + int(binary.LittleEndian.Uint16(data[subjectLengthOffset:]))
	if length > len(data) || length < subjectEnd+checksumSize {
		return nil
	}
	body := data[subjectEnd : length-checksumSize]
	if binary.LittleEndian.Uint32(data)&hasHeaderBit != 0 {
		if !startsWithHeader(body) {
			return nil
		}
		body = body[headerLengthSize:]
	}
	checksum.Reset()
	checksum.Write(data[seqOffset:subjectLengthOffset])
	checksum.Write(data[prefixSize:subjectEnd])
	checksum.Write(body)
	if checksum.Sum64() != binary.LittleEndian.Uint64(data[length-checksumSize:]) {
		return nil
	}
	return data[:length]
}

// startsWithHeader reports whether body starts with a header's length and a header of that length. The
// checksum does not cover the length, so it is compared with where the header really ends.
func startsWithHeader(body []byte) bool {
	const end = "\r\n\r\n"
	if len(body) < headerLengthSize {
		return false
	}
	at := bytes.Index(body[headerLengthSize:], []byte(end))
	return at >= 0 && int(binary.LittleEndian.Uint32(body)) == at+len(end)
}

// nextRecord returns the offset of the first valid record after the start of data, or len(data) if there is none.
func nextRecord(data []byte, checksum hash.Hash64) int {
	for offset := 1; offset+emptyRecordSize <= len(data); offset++ {
		// Hashing at every offset whose length is possible would take minutes in compressed data. So only
		// the two kinds of record in tasklog's streams are tried: empty ones, and those with its subjects.
		rest := data[offset:]
		plausible := declaredLength(rest) == emptyRecordSize || bytes.HasPrefix(rest[prefixSize:], []byte("tasklog."))
		if plausible && parseRecord(rest, checksum) != nil {
			return offset
		}
	}
	return len(data)
}

func highestSeq(records []record) (seq uint64) {
	for _, r := range records {
		seq = max(seq, r.seq())
	}
	return seq
}

// skipRecord returns an empty record that keeps NATS from using a sequence. It has the time of an earlier record.
func skipRecord(seq uint64, earlier record, checksum hash.Hash64) record {
	r := make(record, prefixSize, emptyRecordSize)
	binary.LittleEndian.PutUint32(r, emptyRecordSize)
	binary.LittleEndian.PutUint64(r[seqOffset:], seq|skippedBit)
	copy(r[timeOffset:subjectLengthOffset], earlier[timeOffset:subjectLengthOffset])
	checksum.Reset()
	checksum.Write(r[seqOffset:subjectLengthOffset])
	return checksum.Sum(r)
}
