package storedir

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/s2"
)

// A compressed block is a short preamble, an S2 stream of all but its last checksum, and that checksum.
const (
	s2Magic     = "\xff\x06\x00\x00S2sTwO"
	maxPreamble = 14
	// chunkHeaderSize is a byte for the type of an S2 chunk, and three for its length.
	chunkHeaderSize = 4
	// These are the two types of chunk that hold data.
	compressedChunk   = 0
	uncompressedChunk = 1
	// maxChunkSize is a little more than the megabyte that an S2 writer puts in a chunk.
	maxChunkSize = 1<<20 + 1<<10
)

// isCompressed accepts either the preamble or the S2 magic as the sign, since one of them may be damaged.
func isCompressed(data []byte) bool {
	start := data[:min(len(data), maxPreamble+len(s2Magic))]
	return bytes.HasPrefix(start, []byte("cmp\x01")) || bytes.Contains(start, []byte(s2Magic))
}

// decompress returns the records of a compressed block. It decodes each chunk on its own, and copies
// whatever is not a chunk as it is. So damage costs one chunk, and the plain records that NATS 2.15.3
// may have appended to the block are kept.
func decompress(data []byte) []byte {
	var plain []byte
	decoder := s2.NewReader(nil)
	// undecoded is where the bytes start that follow the last chunk.
	undecoded := 0
	// The search for a chunk starts at 0, because the preamble may be the damaged part.
	for offset := 0; offset < len(data); {
		chunk, size := decodeChunk(decoder, data[offset:])
		if size == 0 {
			offset++
			continue
		}
		pastPreamble := offset > maxPreamble+len(s2Magic)
		if pastPreamble {
			plain = append(plain, data[undecoded:offset]...)
		}
		plain = append(plain, chunk...)
		offset += size
		undecoded = offset
	}
	return append(plain, data[undecoded:]...)
}

// decodeChunk decodes the chunk that data starts with, and returns its size in data, or 0 if there is none.
func decodeChunk(decoder *s2.Reader, data []byte) (chunk []byte, size int) {
	if len(data) < chunkHeaderSize {
		return nil, 0
	}
	if chunkType := data[0]; chunkType != compressedChunk && chunkType != uncompressedChunk {
		return nil, 0
	}
	size = chunkHeaderSize + (int(data[1]) | int(data[2])<<8 | int(data[3])<<16)
	if size > min(len(data), maxChunkSize) {
		return nil, 0
	}
	decoder.Reset(io.MultiReader(bytes.NewReader([]byte(s2Magic)), bytes.NewReader(data[:size])))
	chunk, err := io.ReadAll(decoder)
	if err != nil || len(chunk) == 0 {
		return nil, 0
	}
	return chunk, size
}
