package codec

import (
	"bytes"
	"fmt"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sumSize is the length of the member that WithSum adds, with the closing brace.
const sumSize = len(`,"sum":"01234567"}`)

func appendSum(to, body []byte) []byte {
	return fmt.Appendf(to, `,"sum":"%08x"}`, crc32.Checksum(body, castagnoli))
}

// AppendChecksum adds a last member to a JSON object that is not empty: a CRC-32C of all bytes before that
// member. The object's array is reused.
func AppendChecksum(object []byte) []byte {
	body := object[:len(object)-1]
	return appendSum(body, body)
}

// HasValidChecksum reports whether an object, with any white space around it, is as [WithSum] returned it.
func HasValidChecksum(object []byte) bool {
	object = bytes.TrimSpace(object)
	cut := max(len(object)-sumSize, 0)
	return bytes.Equal(object[cut:], appendSum(nil, object[:cut]))
}
