package tasklog

import "time"

// TaskList is part or all of the tasks that pass a filter.
type TaskList struct {
	Tasks []Task `json:"tasks"`
	// Total counts the tasks that pass the filter, and Hidden those that only Filter.All would add.
	// Both are 0 on a later page.
	Total  int `json:"total"`
	Hidden int `json:"hidden"`
	// Next is the page that follows, if there is one.
	Next string `json:"next,omitempty"`
	// Cursor starts a watch that delivers every change after this list.
	Cursor Cursor `json:"cursor"`
	// At is the time of the [Point] that a list of the past was asked for, as nearly as is known.
	At time.Time `json:"at,omitzero"`
	// Behind is how many events the views lacked when the wait for them ran out.
	Behind uint64 `json:"behind,omitzero"`
	// Note is set if the log has nothing from one of the filter's sources. It tells a person so, and names
	// the sources that the log has.
	Note string `json:"note,omitempty"`
}

// RunList is part or all of the runs that pass a filter.
type RunList struct {
	Runs  []Run `json:"runs"`
	Total int   `json:"total"`
	// CostUSD is what the agents reported for all the runs that pass the filter, with nothing counted twice.
	// It is absent if none of them has a figure, and on a later page.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// Next, Behind and Note are as in a [TaskList].
	Next   string `json:"next,omitempty"`
	Behind uint64 `json:"behind,omitzero"`
	Note   string `json:"note,omitempty"`
}

// TaskCounts is how many tasks some runs mentioned.
type TaskCounts struct {
	// Tasks counts by status the tasks that a list shows by default, and Hidden the others.
	Tasks  map[Status]int `json:"tasks"`
	Hidden int            `json:"hidden"`
	// Behind is as in a [TaskList].
	Behind uint64 `json:"behind,omitzero"`
}

// Point is a place in a log's history: just after the event with a sequence, or at a time.
// At most one of the two is set, and the zero Point is the present.
type Point struct {
	Seq uint64
	// Time is that of the agent's work, not of its recording.
	Time time.Time
}

// IsZero reports whether the point is the present.
func (p Point) IsZero() bool { return p.Seq == 0 && p.Time.IsZero() }
