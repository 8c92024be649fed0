package query

import (
	"time"

	"github.com/tasklog-dev/tasklog"
)

// StatusRequest asks how the log and its views are doing.
type StatusRequest struct {
	// Wait first lets the views catch up with the log, within the usual bound.
	Wait bool `json:"wait,omitzero"`
}

// Health is the state of a log and its views.
type Health struct {
	// Events counts the events that recorders stored, and ServiceEvents the rest.
	Events        uint64 `json:"events"`
	ServiceEvents uint64 `json:"service_events"`
	// Lag counts the messages of the log that the views do not hold yet.
	Lag        uint64                 `json:"lag"`
	LastSeq    uint64                 `json:"last_seq"`
	Unreadable uint64                 `json:"unreadable"`
	Tasks      map[tasklog.Status]int `json:"tasks"`
	Runs       int                    `json:"runs"`
	Sessions   int                    `json:"sessions"`

	Generation int `json:"generation"`
	// Rebuilt says why the generation was built, if nobody asked for it.
	Rebuilt string `json:"rebuilt,omitempty"`
	// Damage says what the log was found to have lost, until someone repairs it.
	Damage string `json:"damage,omitempty"`
	// Unwritable says why the log takes no frames, while that is so.
	Unwritable string `json:"unwritable,omitempty"`
	// Projector is absent if none is running.
	Projector  *ProjectorState `json:"projector,omitempty"`
	LogBytes   uint64          `json:"log_bytes"`
	ViewsBytes uint64          `json:"views_bytes"`
	Replicas   int             `json:"replicas"`
	Disk       Disk            `json:"disk,omitzero"`
	Warnings   []string        `json:"warnings,omitempty"`
	// Now is the service's clock.
	Now time.Time `json:"now"`
}

// Disk is how much room a log takes and has left. A figure that is unknown is absent.
type Disk struct {
	// UsedBytes is what NATS counts against LimitBytes: all of the account's messages.
	// Recording stops shortly before the limit.
	UsedBytes  uint64 `json:"used_bytes,omitzero"`
	LimitBytes uint64 `json:"limit_bytes,omitzero"`
	// FileBytes is the size of the private daemon's files, and FreeBytes the room on their disk.
	FileBytes uint64 `json:"file_bytes,omitzero"`
	FreeBytes uint64 `json:"free_bytes,omitzero"`
}
