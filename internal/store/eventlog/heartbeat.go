package eventlog

import (
	"strings"
	"time"
)

// Heartbeats are plain NATS messages with no payload, outside the log.
const (
	// HeartbeatEvery is how often a live recorder says that a run is still open.
	HeartbeatEvery = 5 * time.Second
	// Heartbeats matches the subjects of all heartbeats.
	Heartbeats = heartbeatPrefix + "*.*"

	heartbeatPrefix = "tasklog.heartbeat."
)

// HeartbeatSubject is the subject of the run's heartbeat.
func (r Run) HeartbeatSubject() string {
	return heartbeatPrefix + Escape(r.Session) + "." + Escape(r.ID)
}

// HeartbeatOf returns the run whose heartbeat has this subject. It reports false if the subject names no run.
func HeartbeatOf(subject string) (Run, bool) {
	token, id, _ := strings.Cut(strings.TrimPrefix(subject, heartbeatPrefix), ".")
	session, err := Unescape(token)
	return Run{Session: session, ID: id}, err == nil && isRunID(id)
}
