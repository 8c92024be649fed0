package tasklog

// Grouping is what totals are divided by.
type Grouping string

// The groupings. By label and by model a task may be in several groups.
const (
	ByKind     Grouping = "kind"
	ByDay      Grouping = "day"
	ByLabel    Grouping = "label"
	ByWorkflow Grouping = "workflow"
	ByModel    Grouping = "model"
	BySource   Grouping = "source"
	// ByTitle groups by the first 512 bytes of the title or, for a task without one, of the command.
	ByTitle  Grouping = "title"
	ByFolder Grouping = "folder"
)

// Groupings returns every grouping.
func Groupings() []Grouping {
	return []Grouping{ByKind, ByDay, ByLabel, ByWorkflow, ByModel, BySource, ByTitle, ByFolder}
}

// Stats is totals by group. Days come newest first, and other groups largest first.
type Stats struct {
	By     Grouping     `json:"by"`
	Groups []StatsGroup `json:"groups"`
	// MoreGroups counts those that the limit cut off.
	MoreGroups int `json:"more_groups,omitzero"`
	// Total counts each task once.
	Total StatsGroup `json:"total"`
	// CostUSD is what the agents reported for the sessions of the tasks in Total, with nothing counted twice. The
	// filter's run, labels, origin and times narrow it to some of their runs. It includes the conversations and all their
	// other tasks, so it cannot be divided among groups. It is absent if no such run has a figure.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// Hidden counts the tasks that only All would add.
	Hidden int `json:"hidden"`
	// Behind and Note are as in a [TaskList].
	Behind uint64 `json:"behind,omitzero"`
	Note   string `json:"note,omitempty"`
}

// StatsGroup is the figures of some tasks, each by its latest life.
type StatsGroup struct {
	// Key is absent for the tasks that have none.
	Key      string         `json:"key,omitempty"`
	Tasks    int            `json:"tasks"`
	Statuses map[Status]int `json:"statuses"`
	// FailureRate is the share of the finished tasks that failed. It is absent if none has finished.
	FailureRate *float64 `json:"failure_rate,omitempty"`
	// Duration is absent if no finished task has a known one.
	Duration *Durations `json:"duration_ms,omitempty"`
	// Tokens adds up [Usage.Tokens], which for most agents measures only a task's latest model call. It is absent if
	// no task has reported any.
	Tokens *int64 `json:"tokens,omitempty"`
	// Spent adds up [Task.Spent], which covers all lives. It is absent if no task has it.
	Spent *Spent `json:"spent,omitempty"`
	// SpentUnknown counts the tasks that Spent leaves out although they have reported tokens.
	SpentUnknown int `json:"spent_unknown,omitzero"`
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
