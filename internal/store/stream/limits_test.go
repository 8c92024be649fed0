package stream

import (
	"testing"
	"time"
)

const kib, mib = 1 << 10, 1 << 20

func TestBatchSizeFollowsTheLink(t *testing.T) {
	tests := []struct {
		name         string
		before, size int
		took         time.Duration
		acknowledged bool
		want         int
	}{
		{"a fast commit doubles it", mib, mib, time.Millisecond, true, 2 * mib},
		{"it has a ceiling", 3 * mib, 3 * mib, 0, true, BatchBytes},
		{"a slow commit fits it to the target time", mib, mib, 4 * targetBatchTime, true, 256 * kib},
		{"a timeout cuts it further", mib, mib, 4 * targetBatchTime, false, 64 * kib},
		{"it has a floor", mib, mib, time.Hour, false, minBatchBytes},
		{"a quick failure says nothing", mib, mib, time.Millisecond, false, mib},
		{"a small batch says nothing", mib, 100 * kib, time.Minute, true, mib},
	}
	for _, test := range tests {
		learned := capacity{batchBytes: test.before}
		learned.recordCommit(test.size, test.took, test.acknowledged)
		if learned.batchBytes != test.want {
			t.Errorf("%s: got %d bytes, want %d", test.name, learned.batchBytes, test.want)
		}
	}
}

func TestPartSize(t *testing.T) {
	tests := []struct {
		name          string
		limits        Limits
		payload, want int
	}{
		{"a fast link fills each message", Limits{Messages: 1000, Bytes: 4 * mib, MaxData: mib}, 8 * mib, mib},
		{"a slow link takes small parts", Limits{Messages: 1000, Bytes: 32 * kib, MaxData: mib}, mib, 32 * kib},
		{"parts take at most half a batch", Limits{Messages: 16, Bytes: 32 * kib, MaxData: mib}, mib, 128*kib + 1},
		{"no part exceeds a message", Limits{Messages: 2, Bytes: 32 * kib, MaxData: mib}, 8 * mib, mib},
	}
	for _, test := range tests {
		if got := test.limits.PartSize(test.payload); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}
