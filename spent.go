package tasklog

import "math"

// Spent is tokens summed over model calls. No token is in two of its figures, and none of them is negative.
type Spent struct {
	// Input leaves out what was read from the cache or written to it.
	Input int64 `json:"input"`
	// Output includes reasoning.
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
}

// Total returns the sum of the four figures, or 0 for nil.
func (s *Spent) Total() int64 {
	if s == nil {
		return 0
	}
	return addCounts(addCounts(s.Input, s.Output), addCounts(s.CacheRead, s.CacheWrite))
}

// Plus returns the sum of two amounts, figure by figure.
func (s *Spent) Plus(other Spent) Spent {
	if s == nil {
		return other
	}
	return Spent{
		Input:      addCounts(s.Input, other.Input),
		Output:     addCounts(s.Output, other.Output),
		CacheRead:  addCounts(s.CacheRead, other.CacheRead),
		CacheWrite: addCounts(s.CacheWrite, other.CacheWrite),
	}
}

// addCounts adds two numbers that are not negative, and saturates where it would overflow.
func addCounts(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
