// Package when parses a time as people type it.
package when

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

var errBadTime = errors.New("give a duration such as 90m or 7d, a date such as 2026-03-01, or a time such as 2026-03-01T14:30:00Z")

// Parse reads a duration before now, or a date or time. One without a zone is in now's.
func Parse(text string, now time.Time) (time.Time, error) {
	if count, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errBadTime
}
