package protocol

import (
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// Stats gives totals over the tasks that pass a filter. Copies are never counted.
const Stats = Method[StatsRequest, tasklog.Stats]("tasklog.query.stats")

// StatsRequest asks for totals.
type StatsRequest struct {
	tasklog.Filter
	// By is ByKind if it is empty.
	By tasklog.Grouping `json:"by,omitempty"`
	// LabelKey narrows ByLabel to the values of one key.
	LabelKey string `json:"label_key,omitempty"`
	// Zone says where days begin. If it is empty, they are those of UTC.
	Zone []Offset `json:"zone,omitempty"`
	// Limit is the most groups to return, or 0 for all.
	Limit int `json:"limit,omitzero"`
}

// Offset is how far a zone is ahead of UTC from a time on. A zone lists them from the oldest, which
// also holds for all earlier times. A name would not do, because Go's local zone has none.
type Offset struct {
	Since   time.Time `json:"since,omitzero"`
	Seconds int       `json:"seconds"`
}

// ZoneOf returns the offsets that now's zone has had in the last 20 years.
func ZoneOf(now time.Time) (zone []Offset) {
	first := now.AddDate(-20, 0, 0)
	for at := now; at.After(first); {
		_, seconds := at.Zone()
		since, _ := at.ZoneBounds()
		zone = append(zone, Offset{since.UTC(), seconds})
		at = since.Add(-time.Second)
	}
	slices.Reverse(zone)
	return zone
}
