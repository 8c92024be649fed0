package storedir

import (
	"bytes"
	"cmp"
	"fmt"
	"hash"
	"os"
	"slices"
	"strconv"
	"strings"
)

// block is one file of a stream's messages.
type block struct {
	stream streamDir
	number int
}

func (b block) path() string { return b.stream.path("msgs", strconv.Itoa(b.number)+".blk") }

// checksum returns the hash of the block's records. Its key depends on the stream and the block's number.
func (b block) checksum() hash.Hash64 {
	return newChecksum(fmt.Sprintf("%s-%d", b.stream.name(), b.number))
}

// blocks returns the stream's blocks, oldest first.
func (s streamDir) blocks() ([]block, error) {
	entries, err := readDir(s.path("msgs"))
	var blocks []block
	for _, entry := range entries {
		digits, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if number, err := strconv.Atoi(digits); isBlock && err == nil {
			blocks = append(blocks, block{stream: s, number: number})
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(a.number, b.number) })
	return blocks, err
}

// read returns what the block holds, and whether it is compressed. The contents may point into buffer,
// so they are valid only until it is used again.
func (b block) read(buffer *bytes.Buffer) (c contents, compressed bool, err error) {
	file, err := os.Open(b.path())
	if err != nil {
		return contents{}, false, err
	}
	defer file.Close()
	buffer.Reset()
	if _, err := buffer.ReadFrom(file); err != nil {
		return contents{}, false, err
	}
	data := buffer.Bytes()
	compressed = isCompressed(data)
	if compressed {
		data = decompress(data)
	}
	return parseBlock(data, b.checksum()), compressed, nil
}

// write replaces the block's records atomically, uncompressed. With no records it deletes the block.
func (b block) write(records []record) error {
	if err := b.stream.removeIndex(); err != nil {
		return err
	}
	if len(records) == 0 {
		return os.Remove(b.path())
	}
	return writeFile(b.path(), slices.Concat(records...))
}
