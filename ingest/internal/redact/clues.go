package redact

import (
	"bytes"
	"slices"
)

// minClue is the fewest bytes in a clue.
const minClue = 3

// clues finds any number of literals in one pass, ignoring ASCII case, at a cost per byte that does
// not depend on how many there are. It is what keeps regular expressions away from clean frames.
type clues struct {
	// starts has a bit for the hash of each clue's first three bytes.
	starts  [1 << 10]uint64
	byStart map[uint16][]clue
}

type clue struct {
	literal []byte
	rule    int
}

// hashStart hashes the three latest bytes of a window. Setting a bit in each makes letters lower case.
func hashStart(window uint32) uint16 { return uint16((window<<8 | 0x20202000) * 0x9E3779B1 >> 16) }

func (c *clues) add(literal string, rule int) {
	hash := hashStart(uint32(literal[0])<<16 | uint32(literal[1])<<8 | uint32(literal[2]))
	c.starts[hash/64] |= 1 << (hash % 64)
	if c.byStart == nil {
		c.byStart = map[uint16][]clue{}
	}
	c.byStart[hash] = append(c.byStart[hash], clue{[]byte(literal), rule})
}

// rulesFor returns the rules that have a clue in text.
func (c *clues) rulesFor(text []byte) (rules []int) {
	var window uint32
	for i, b := range text {
		window = window<<8 | uint32(b)
		if hash := hashStart(window); c.starts[hash/64]&(1<<(hash%64)) != 0 && i >= minClue-1 {
			rules = c.confirm(rules, hash, text[i+1-minClue:])
		}
	}
	return rules
}

func (c *clues) confirm(rules []int, hash uint16, rest []byte) []int {
	for _, clue := range c.byStart[hash] {
		n := len(clue.literal)
		if n <= len(rest) && rest[n-1]|0x20 == clue.literal[n-1]|0x20 &&
			bytes.EqualFold(rest[:n], clue.literal) && !slices.Contains(rules, clue.rule) {
			rules = append(rules, clue.rule)
		}
	}
	return rules
}
