// Package stored declares the JSON that tasklog itself writes to NATS: the data of events that are
// not frames, and the records that hold views. It does no I/O.
package stored

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/tasklog-dev/tasklog"
)

// MaxID is the most bytes in the id of a session or a task. Both must fit in a subject.
const MaxID = 256

// WholeLogRun is the run id of the service's events about the log itself.
const WholeLogRun = "0000000000000000"

// Opened is the data of a run_opened event. A run that goes on after its close is opened again.
type Opened struct {
	Source tasklog.Source    `json:"source"`
	Input  string            `json:"input,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Host   string            `json:"host,omitempty"`
	Folder string            `json:"folder,omitempty"`
	Commit string            `json:"commit,omitempty"`
	// Heartbeat promises heartbeats until the close. Only such a run can be lost.
	Heartbeat bool `json:"heartbeat,omitzero"`
	// CanStop promises to answer requests to stop the run's tasks.
	CanStop bool `json:"can_stop,omitzero"`
	// Parent is the task that this whole run works for.
	Parent string `json:"parent,omitempty"`
}

// Closed is the data of a run_closed event.
type Closed struct {
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// Broken counts the lines of the input that began like a frame and were not valid JSON.
	Broken int `json:"broken,omitzero"`
}

// Refused is the data of a refused event.
type Refused struct {
	Reason string `json:"reason"`
}

// Gap is the data of a gap event.
type Gap struct {
	// Frames counts the task-bearing frames that are missing.
	Frames uint64 `json:"frames"`
}

// StopRequested is the data of a stop_requested event.
type StopRequested struct {
	Task string `json:"task"`
}

// Erased is the data of an erased event, which is all that stays of a pruned run.
type Erased struct {
	// Messages counts the stream messages that are purged after it. A hole in the log that no
	// erasure accounts for is damage.
	Messages uint64 `json:"messages"`
	// Events and Chain are the ordinal and the chain of the run's last event.
	Events uint64 `json:"events"`
	Chain  string `json:"chain"`
	// Through is the sequence of the last message that is counted. In a cluster, others may have been on
	// their way while this event was written. If it is 0, all messages before this event are counted.
	Through uint64 `json:"through,omitzero"`
}

// Damaged is the data of a damaged event, which a projector logs when it finds that events are lost.
type Damaged struct {
	// Cause says what was noticed. Only the event about the whole log has it.
	Cause string `json:"cause,omitempty"`
	// Events is the ordinal that the run had reached before, and Opened is what its view said of it,
	// in case the opening is among the lost events.
	Events uint64 `json:"events,omitzero"`
	Opened Opened `json:"opened,omitzero"`
}

// Repaired is the data of a repaired event. A repair logs one for each break in a run's chain, and then
// one about the whole log.
type Repaired struct {
	// Lost is the ordinals that the run's chain passes over.
	Lost Span `json:"lost,omitzero"`
	// Next is a hash of the event after them, whose own chain can no longer be checked.
	Next string `json:"next,omitempty"`
	// Messages counts the sequences of the log that were found empty or unreadable, and were not
	// accounted for by an erasure or an earlier repair.
	Messages uint64 `json:"messages,omitzero"`
}

// TaskID returns the [tasklog.Task.ID] of the task that a session knows by the agent's id.
func TaskID(session, task string) string { return hashID("task", session, task) }

// RunID returns the id of the run that starts at origin: a frame's id, or the path of a side file.
func RunID(dialect, session, origin string) string { return hashID("run", dialect, session, origin) }

func hashID(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = append(append(text, part...), 0)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
