package source

import (
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Spending is the running total of one part of a task's model calls, such as those in one file or one turn.
// It replaces any smaller total of the same part, so no call counts twice however often it is recorded.
// The task has spent the sum of its parts. The JSON form is stored in views.
type Spending struct {
	// Part is the same in every recording of these calls.
	Part   string        `json:"part,omitempty"`
	Tokens tasklog.Spent `json:"tokens,omitzero"`
	// Inexact is true if the part has calls that Tokens lacks, in whole or in part.
	Inexact bool `json:"inexact,omitzero"`
	// Continues is true if there is an earlier part, without which the sum is too small.
	Continues bool `json:"continues,omitzero"`
	// Until, if set, is how far the recording had come. A life that began later is not in it.
	Until time.Time `json:"until,omitzero"`
	// Model and Agents are only for a workflow. The part covers that many agents, which used that model.
	Model  string `json:"model,omitempty"`
	Agents int    `json:"agents,omitzero"`
}

// Cost is a reading of a meter, on which an agent adds up what a conversation has cost.
type Cost struct {
	// Conversation is the session id that the agent had at the reading.
	Conversation string
	USD          float64
	// Added, if not nil, is how much of USD is new since the process's reading before, or since it started.
	Added *float64
	// MeterStart is set if the reading comes from a file that outlasts processes, and is when the meter was at zero.
	// It identifies the meter, which a resume or a fork may take over.
	MeterStart time.Time
}

// SpentJSON returns tokens in the form in which a frame holds them, which is that of a view.
func SpentJSON(tokens tasklog.Spent) string {
	return wire.Object{
		{Name: "input", JSON: strconv.FormatInt(tokens.Input, 10)},
		{Name: "output", JSON: strconv.FormatInt(tokens.Output, 10)},
		{Name: "cache_read", JSON: strconv.FormatInt(tokens.CacheRead, 10)},
		{Name: "cache_write", JSON: strconv.FormatInt(tokens.CacheWrite, 10)},
	}.JSON()
}

// ReadSpent is the reverse of [SpentJSON]. A figure that is missing counts as 0.
func ReadSpent(tokens wire.Object) tasklog.Spent {
	return tasklog.Spent{
		Input:      tokens.CountOrZero("input"),
		Output:     tokens.CountOrZero("output"),
		CacheRead:  tokens.CountOrZero("cache_read"),
		CacheWrite: tokens.CountOrZero("cache_write"),
	}
}
