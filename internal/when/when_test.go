package when_test

import (
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/when"
)

func TestParse(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m":                  "2026-03-10T09:30:00Z",
		"7d":                   "2026-03-03T11:00:00Z",
		"2026-03-01":           "2026-02-28T23:00:00Z",
		"2026-03-01 14:30":     "2026-03-01T13:30:00Z",
		"2026-03-01T14:30:05Z": "2026-03-01T14:30:05Z",
		// An empty result stands for an error.
		"01/02/2026": "",
		"-5m":        "",
		"":           "",
	} {
		at, err := when.Parse(text, now)
		var got string
		if err == nil {
			got = at.UTC().Format(time.RFC3339)
		}
		if got != want {
			t.Errorf("%q gave %q (%v), want %q", text, got, err, want)
		}
	}
}
