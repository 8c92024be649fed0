package codec

import (
	"bytes"
	"fmt"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// trailerSize is the length of the member that [AppendChecksum] adds, with the closing brace.
const trailerSize = len(`,"sum":"01234567"}`)

// appendTrailer appends the checksum member for body, and a closing brace, to dst.
func appendTrailer(dst, body []byte) []byte {
	return fmt.Appendf(dst, `,"sum":"%08x"}`, crc32.Checksum(body, castagnoli))
}

// AppendChecksum adds a last member to a JSON object that is not empty: a CRC-32C of all bytes before that
// member. It overwrites the object's closing brace, so the caller must not use object afterwards.
func AppendChecksum(object []byte) []byte {
	body := object[:len(object)-1]
	return appendTrailer(body, body)
}

// HasValidChecksum reports whether an object, with any white space around it, is as [AppendChecksum]
// returned it.
func HasValidChecksum(object []byte) bool {
	object = bytes.TrimSpace(object)
	bodySize := max(len(object)-trailerSize, 0)
	body, trailer := object[:bodySize], object[bodySize:]
	return bytes.Equal(trailer, appendTrailer(nil, body))
}
