package notice

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// Notice is the view of a task as one of its lives ended or, for an alert, as it is now.
type Notice struct {
	tasklog.Task
	Notice Details `json:"notice"`

	// key is the position of a name that has been given this notice.
	key tasklog.EndingKey
	// receiptRevision is that of the receipt which an alert's own replaces.
	receiptRevision uint64
}

// Details is what a notice adds to the view.
type Details struct {
	// ID is the same whenever this notice is delivered, and differs for a correction.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// At is when it happened by the agent's time, if that is known.
	At time.Time `json:"at,omitzero"`
	// Corrects is the status that an earlier notice gave for this life.
	Corrects tasklog.Status `json:"corrects,omitempty"`
	// FailedAgents counts the agents of a workflow that failed, which they may have done although it completed.
	FailedAgents int `json:"failed_agents,omitzero"`
	// Text is a few lines for a person or a model to read. The first is a headline that stands on its own.
	Text string `json:"text"`
}

func (n *Notice) isAlert() bool { return n.Notice.Kind != Ended }

func keyOf(entry *tasklog.TaskEnding) tasklog.EndingKey {
	return tasklog.EndingKey{Seq: entry.Seq, Task: entry.Task.ID, Life: entry.Life}
}

// newNotice returns the notice of an ending.
func newNotice(ending *tasklog.TaskEnding) *Notice {
	n := &Notice{Task: viewAt(ending), key: keyOf(ending)}
	n.Notice = Details{
		ID:           fmt.Sprintf("%s-%d-%d", n.ID, ending.Life, ending.Seq),
		Kind:         Ended,
		At:           cmp.Or(n.EndedAt, n.LastEventAt),
		Corrects:     ending.Corrects,
		FailedAgents: n.Workflow.FailedAgents(),
	}
	n.Notice.Text = n.endingText(time.Now())
	return n
}

// viewAt returns the task's view as of an ending. The task may have been resumed or corrected since then.
func viewAt(ending *tasklog.TaskEnding) tasklog.Task {
	view := ending.Task.AtLife(ending.Life)
	wasCorrected := view.Status != ending.Status
	if wasCorrected {
		view.Status = ending.Status
		view.EndCause = ending.Cause
		// These details belong to the later outcome.
		view.NativeStatus = ""
		view.Summary = ""
		view.Error = ""
		view.ExitCode = nil
		view.EndedAt = time.Time{}
	}
	view.Finished = true
	view.Settled = true
	view.CanStop = false
	return view
}
