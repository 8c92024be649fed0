package source_test

import (
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
)

func TestALaterProcessWithTheSamePidIsAnother(t *testing.T) {
	runningAt := time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC)
	for after, want := range map[time.Duration]bool{-time.Hour: true, time.Second: true, time.Minute: false} {
		if got := (source.Process{RunningAt: runningAt}).MayHaveStartedAt(runningAt.Add(after)); got != want {
			t.Errorf("a start %v later: got %t", after, got)
		}
	}
	if !(source.Process{}).MayHaveStartedAt(runningAt) {
		t.Error("a process without a time is not known by its pid")
	}
}
