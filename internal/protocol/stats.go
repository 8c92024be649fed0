package protocol

import (
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// Stats gives totals over the tasks that match a filter. Copies are never counted.
const Stats = Method[StatsRequest, tasklog.Stats]("tasklog.query.stats")

// StatsRequest asks for totals.
type StatsRequest struct {
	tasklog.Filter
	// By says how tasks are grouped. The default is ByKind.
	By tasklog.Grouping `json:"by,omitempty"`
	// LabelKey narrows ByLabel to the values of one key.
	LabelKey string `json:"label_key,omitempty"`
	// Zone says where days begin. If it is empty, they are those of UTC.
	Zone []Offset `json:"zone,omitempty"`
	// Sort is SortTokens or SortSpent to put the groups with most of those first. An older service ignores it.
	Sort string `json:"sort,omitempty"`
	// Limit is the most groups to return, or 0 for all.
	Limit int `json:"limit,omitzero"`
}

// Offset says how far a time zone is ahead of UTC from a time on. A zone is sent as a list of offsets, the
// oldest first, which also applies to all earlier times. A name would not do, because Go's local zone has none.
type Offset struct {
	Since   time.Time `json:"since,omitzero"`
	Seconds int       `json:"seconds"`
}

// ZoneOf returns the offsets that now's zone has had in the last 20 years.
func ZoneOf(now time.Time) (zone []Offset) {
	earliest := now.AddDate(-20, 0, 0)
	for at := now; at.After(earliest); {
		_, seconds := at.Zone()
		since, _ := at.ZoneBounds()
		zone = append(zone, Offset{Since: since.UTC(), Seconds: seconds})
		at = since.Add(-time.Second)
	}
	slices.Reverse(zone)
	return zone
}
