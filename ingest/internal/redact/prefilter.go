package redact

import (
	"bytes"
	"slices"
)

// minKeyword is the fewest bytes in a keyword. The prefilter looks keywords up by that many of their first bytes.
const minKeyword = 3

// lowerCaseBit makes an ASCII letter lower case when it is set. It also changes some bytes that are not
// letters, so bytes that are equal with this bit set are only likely to match.
const lowerCaseBit = 0x20

// prefilter finds any number of keywords in one pass, ignoring ASCII case, at a cost per byte that does not
// depend on how many there are. It keeps regular expressions away from frames without secrets.
type prefilter struct {
	// prefixBits has one bit for each 16-bit hash. It is set if byPrefix has that key, and is quicker to test.
	prefixBits [1 << 10]uint64
	// byPrefix holds the keywords by the hash of their first minKeyword bytes.
	byPrefix map[uint16][]keyword
}

// keyword is a literal whose presence makes a rule worth trying.
type keyword struct {
	literal []byte
	// rule is an index into the rules of the [Redactor].
	rule int
}

// hashPrefix hashes the three low bytes of a window, ignoring ASCII case.
func hashPrefix(window uint32) uint16 {
	const (
		lowerCaseBits = lowerCaseBit<<24 | lowerCaseBit<<16 | lowerCaseBit<<8
		multiplier    = 0x9E3779B1 // This is the usual constant of Fibonacci hashing.
	)
	prefix := window<<8 | lowerCaseBits // The shift drops the fourth byte.
	return uint16(prefix * multiplier >> 16)
}

// add registers a keyword of a rule. The literal must have at least minKeyword bytes.
func (p *prefilter) add(literal string, rule int) {
	hash := hashPrefix(uint32(literal[0])<<16 | uint32(literal[1])<<8 | uint32(literal[2]))
	p.prefixBits[hash/64] |= 1 << (hash % 64)
	if p.byPrefix == nil {
		p.byPrefix = map[uint16][]keyword{}
	}
	p.byPrefix[hash] = append(p.byPrefix[hash], keyword{literal: []byte(literal), rule: rule})
}

// rulesFor returns each rule that has a keyword in text, or nil if none has.
func (p *prefilter) rulesFor(text []byte) (rules []int) {
	var window uint32 // It holds the latest four bytes, with the newest in the lowest bits.
	for i, b := range text {
		window = window<<8 | uint32(b)
		hash := hashPrefix(window)
		if p.prefixBits[hash/64]&(1<<(hash%64)) == 0 {
			continue
		}
		if start := i + 1 - minKeyword; start >= 0 {
			rules = p.appendRulesAt(rules, hash, text[start:])
		}
	}
	return rules
}

// appendRulesAt appends the rules that have a keyword at the start of text, unless they are listed already.
// hash is that of the start of text.
func (p *prefilter) appendRulesAt(rules []int, hash uint16, text []byte) []int {
	for _, candidate := range p.byPrefix[hash] {
		size := len(candidate.literal)
		if size > len(text) {
			continue
		}
		// Many keywords differ only in their last byte, so a look at that saves most comparisons.
		if text[size-1]|lowerCaseBit != candidate.literal[size-1]|lowerCaseBit {
			continue
		}
		if bytes.EqualFold(text[:size], candidate.literal) && !slices.Contains(rules, candidate.rule) {
			rules = append(rules, candidate.rule)
		}
	}
	return rules
}
