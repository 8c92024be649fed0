package stored

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// MaxID is the most bytes in the id of a session or a task. Both must fit in a subject.
const MaxID = 256

// WholeLogRun is the run id of the service's events about the log itself.
const WholeLogRun = "0000000000000000"

// Opened is the data of a run_opened event. A run that continues after its close is opened again.
type Opened struct {
	Source tasklog.Source    `json:"source"`
	Input  string            `json:"input,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Host   string            `json:"host,omitempty"`
	Folder string            `json:"folder,omitempty"`
	Commit string            `json:"commit,omitempty"`
	Branch string            `json:"branch,omitempty"`
	User   string            `json:"user,omitempty"`
	// Heartbeat is true if the recorder sends heartbeats until it closes the run. Only such a run can be lost.
	Heartbeat bool `json:"heartbeat,omitzero"`
	// CanStop is true if the recorder answers requests to stop the run's tasks.
	CanStop bool `json:"can_stop,omitzero"`
	// Parent is the task that this whole run works for.
	Parent string `json:"parent,omitempty"`
	// InFiles is true for the run of a process whose tasks are in the runs of its session's files.
	InFiles bool `json:"in_files,omitzero"`
	// Supersedes lists the session's runs in which earlier revisions of the dialect recorded the same input.
	Supersedes []string `json:"supersedes,omitempty"`
}

// Closed is the data of a run_closed event.
type Closed struct {
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// Exited is true if the process that wrote a file was seen to end, and its tasks cannot outlive it.
	Exited bool `json:"exited,omitzero"`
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

// Lost is the data of a run_lost event. The first release left it empty.
type Lost struct {
	// HeardAt is the time of the recorder's last heartbeat. It is zero if the projector that wrote the
	// event never got one.
	HeardAt time.Time `json:"heard_at,omitzero"`
}

// StopRequested is the data of a stop_requested event.
type StopRequested struct {
	Task string `json:"task"`
}

// Erased is the data of an erased event, which is all that stays of a pruned run.
type Erased struct {
	// Messages counts the run's messages, which are purged once this event is stored. An empty sequence
	// of the log that no erasure accounts for is damage.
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
	// Events is the ordinal that the run had reached before the loss.
	Events uint64 `json:"events,omitzero"`
	// Opened repeats the run's details from its view, in case its run_opened event is among those lost.
	Opened Opened `json:"opened,omitzero"`
}

// Repaired is the data of a repaired event. A repair logs one for each break in a run's chain, and then
// one about the whole log.
type Repaired struct {
	// Lost holds the ordinals that are missing from the run's chain.
	Lost Span `json:"lost,omitzero"`
	// Next is a hash of the event after those, whose own chain can no longer be checked.
	Next string `json:"next,omitempty"`
	// Messages counts the sequences of the log that were found empty or unreadable, and were not
	// accounted for by an erasure or an earlier repair.
	Messages uint64 `json:"messages,omitzero"`
}

// TaskID returns the [tasklog.Task.ID] of the task that a session knows by the agent's id.
func TaskID(session, task string) string { return hashID("task", session, task) }

// RunID returns the id of the run that starts at origin: a frame's id, or the path of a side file.
func RunID(dialect, session, origin string) string { return hashID("run", dialect, session, origin) }

// RevisedRunID is [RunID] for any revision of a dialect. The first revision is 0.
func RevisedRunID(dialect string, revision int, session, origin string) string {
	if revision == 0 {
		return RunID(dialect, session, origin)
	}
	return hashID("run", dialect, session, origin, strconv.Itoa(revision))
}

// hashID returns 16 hex digits of the SHA-256 of parts, each followed by a zero byte.
func hashID(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = append(text, part...)
		text = append(text, 0)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
