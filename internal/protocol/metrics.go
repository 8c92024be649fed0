package protocol

import "github.com/tasklog-dev/tasklog"

// Metrics gives the figures for monitoring that a status lacks, because they take a pass over every task.
const Metrics = Method[MetricsRequest, Figures]("tasklog.query.metrics")

// MetricsRequest asks for [Figures]. It does not wait for the views to catch up.
type MetricsRequest struct {
	// StalledAfterMS is how long a task must have been silent to count as stalled.
	StalledAfterMS int64 `json:"stalled_after_ms"`
}

// Figures leaves out copies and superseded runs. Only what was spent includes hidden tasks.
type Figures struct {
	StalledTasks int             `json:"stalled_tasks"`
	WaitingTasks int             `json:"waiting_tasks"`
	LostRuns     int             `json:"lost_runs"`
	Gaps         int             `json:"gaps"`
	Sources      []SourceFigures `json:"sources"`
}

// SourceFigures is the figures of one source's tasks.
type SourceFigures struct {
	Name tasklog.Source `json:"name"`
	// Endings counts settled lives, each by its latest ending. It has every finished status.
	Endings map[tasklog.Status]int `json:"endings"`
	Spent   tasklog.Spent          `json:"spent"`
}
