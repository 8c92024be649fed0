package query

import (
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/rpc"
)

// Stats gives totals over the tasks that pass a filter. Copies are never counted.
const Stats = rpc.Method[StatsRequest, StatsReply]("tasklog.query.stats")

// Grouping is what totals are divided by.
type Grouping string

// The groupings. By label and by model a task may be in several groups.
const (
	ByKind     Grouping = "kind"
	ByDay      Grouping = "day"
	ByLabel    Grouping = "label"
	ByWorkflow Grouping = "workflow"
	ByModel    Grouping = "model"
)

// Groupings returns every grouping.
func Groupings() []Grouping { return []Grouping{ByKind, ByDay, ByLabel, ByWorkflow, ByModel} }

// StatsRequest asks for totals.
type StatsRequest struct {
	tasklog.Filter
	// By is ByKind if it is empty.
	By Grouping `json:"by,omitempty"`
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

// StatsReply is totals by group. Days come newest first, and other groups largest first.
type StatsReply struct {
	By     Grouping `json:"by"`
	Groups []Totals `json:"groups"`
	// MoreGroups counts those that the limit cut off.
	MoreGroups int `json:"more_groups,omitzero"`
	// Total counts each task once.
	Total Totals `json:"total"`
	// Hidden counts the tasks that only All would add.
	Hidden int    `json:"hidden"`
	Behind uint64 `json:"behind,omitzero"`
}

// Totals is the figures of some tasks, each by its latest life.
type Totals struct {
	// Key is absent for the tasks that have none.
	Key      string                 `json:"key,omitempty"`
	Tasks    int                    `json:"tasks"`
	Statuses map[tasklog.Status]int `json:"statuses"`
	// FailureRate is the share of the finished tasks that failed. It is absent if none has finished.
	FailureRate *float64 `json:"failure_rate,omitempty"`
	// Duration is absent if no finished task has a known one.
	Duration *Durations `json:"duration_ms,omitempty"`
	// Tokens is absent if no task has reported any.
	Tokens *int64 `json:"tokens,omitempty"`
	// Agents counts the agents of workflows. They are not tasks, and their tokens are the workflow's.
	Agents       int `json:"agents"`
	FailedAgents int `json:"failed_agents"`
}

// Durations describes how long tasks lasted, in milliseconds. Percentiles are by nearest rank.
type Durations struct {
	Median int64 `json:"median"`
	P95    int64 `json:"p95"`
	Max    int64 `json:"max"`
	Sum    int64 `json:"sum"`
}
