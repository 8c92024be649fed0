// Package when parses a time as people type it on a command line or in a query.
package when

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

var errBadTime = errors.New("give a duration such as 90m or 7d, a date such as 2026-03-01, or a time such as 2026-03-01T14:30:00Z")

// layouts lists the accepted forms of a date or a time.
var layouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// Parse reads a duration before now, such as "90m" or "7d", or a date or a time. Days are calendar days.
// A space may stand for the T between date and time. A date or time without a zone is in the zone of now.
func Parse(text string, now time.Time) (time.Time, error) {
	if days, ok := parseDays(text); ok {
		return now.AddDate(0, 0, -days), nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range layouts {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errBadTime
}

// parseDays reads a whole number of days, such as "7d", which [time.ParseDuration] does not accept.
func parseDays(text string) (int, bool) {
	digits, ok := strings.CutSuffix(text, "d")
	if !ok {
		return 0, false
	}
	days, err := strconv.ParseUint(digits, 10, 16)
	return int(days), err == nil
}
