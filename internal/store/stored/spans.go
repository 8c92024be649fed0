package stored

import (
	"cmp"
	"slices"
)

// Span is a range of numbers that includes both From and To.
type Span struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
}

// Spans is a set of numbers. Its spans are in ascending order, and neither overlap nor touch.
type Spans []Span

// Has reports whether a number is in the set.
func (s Spans) Has(n uint64) bool {
	i, _ := slices.BinarySearchFunc(s, n, func(span Span, n uint64) int { return cmp.Compare(span.To, n) })
	return i < len(s) && s[i].From <= n
}

// Count returns how many numbers are in the set.
func (s Spans) Count() (count uint64) {
	for _, span := range s {
		count += span.To - span.From + 1
	}
	return count
}

// With returns the set with the numbers from..to added. The new span may overlap the end of the set, but
// must not lie wholly before a span that it does not touch. Like append, With reuses the set's array.
func (s Spans) With(from, to uint64) Spans {
	for len(s) > 0 && s[len(s)-1].To+1 >= from {
		last := s[len(s)-1]
		from = min(from, last.From)
		to = max(to, last.To)
		s = s[:len(s)-1]
	}
	return append(s, Span{From: from, To: to})
}

// Without returns a new set of the numbers that are not in other.
func (s Spans) Without(other Spans) Spans {
	var rest Spans
	for _, span := range s {
		for len(other) > 0 && other[0].To < span.From {
			other = other[1:]
		}
		// Each span of other that overlaps this one moves its start forward.
		for _, cut := range other {
			if cut.From > span.To {
				break
			}
			if cut.From > span.From {
				rest = append(rest, Span{From: span.From, To: cut.From - 1})
			}
			span.From = cut.To + 1
		}
		if span.From <= span.To {
			rest = append(rest, span)
		}
	}
	return rest
}

// Intersect returns a new set of the numbers that are in other too.
func (s Spans) Intersect(other Spans) Spans { return s.Without(s.Without(other)) }
