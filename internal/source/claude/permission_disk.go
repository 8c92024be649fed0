package claude

import (
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file infers from a session's files which subagent waits for a permission. The process file says only that
// a prompt is shown, and since when. A transcript that ends in an unanswered call may as well be in a slow command,
// so the prompt is put down to the one transcript that came to such a call just before it.

const (
	// maxPromptDelay is how long after a call its prompt may appear. The recordings show 31 to 52 ms.
	maxPromptDelay = time.Second
	// waitingMember is the member of a snapshot that has the time of the prompt and, if that is known, the tool.
	waitingMember = "waiting"
)

// promptShownAt returns since when a process file says that a permission is asked for, or zero.
func promptShownAt(processFile wire.Object) time.Time {
	if processFile.Text("status") != "waiting" || processFile.Text("waitingFor") != "permission prompt" {
		return time.Time{}
	}
	return processFile.Time("statusUpdatedAt")
}

// openStep is the row after which a transcript's unanswered call may have asked for a permission. That is the
// latest call or, since the calls of one message may run in turn, the result of another.
type openStep struct {
	// onlyCall is the line of the call if no other was open with it. It is parsed only if there is a prompt.
	onlyCall []byte
	// timestamp is the row's, unless onlyCall has it.
	timestamp string
}

// trackOpenStep notes a row that has changed the count of open calls. If the row is a call, callCopy may hold a
// copy of its line that stays valid.
func (s *TranscriptSelector) trackOpenStep(line, callCopy []byte) {
	switch {
	case s.openCalls == 0:
		s.openStep = openStep{}
	case s.openCalls == 1 && callCopy != nil:
		s.openStep = openStep{onlyCall: callCopy}
	default:
		s.openStep = openStep{timestamp: wire.Peek(line, "timestamp")}
	}
}

// mayHaveAskedAt reports whether the transcript has a call that could have caused a prompt at a time. It also returns
// the call's tool, if it can tell.
func (s *TranscriptSelector) mayHaveAskedAt(prompt time.Time) (tool string, mayHave bool) {
	if s.openCalls == 0 {
		return "", false
	}
	row := wire.Object{}.With("timestamp", wire.Quote(s.openStep.timestamp))
	if s.openStep.onlyCall != nil {
		row, _ = wire.Parse(s.openStep.onlyCall) // A broken line gives an empty row, which has no time.
	}
	delay := prompt.Sub(row.Time("timestamp"))
	return firstBlock(row, "tool_use").Text("name"), 0 <= delay && delay <= maxPromptDelay
}

// Waiting implements [source.Linker]. The session's own calls and those of workflows' agents compete for the
// prompt, though neither is a task that could be shown as waiting.
func (l *linker) Waiting(since time.Time) source.Kept {
	var snapshot source.Kept
	candidates := 0
	for name, transcript := range l.transcripts {
		tool, mayHaveAsked := transcript.mayHaveAskedAt(since)
		if !mayHaveAsked {
			continue
		}
		candidates++
		if isOfSubagent(source.File{Name: name}) {
			wait := wire.Object{}.With("timestamp", wire.Quote(since.UTC().Format(time.RFC3339Nano))).With("name", wire.Quote(tool))
			snapshot = transcript.LastCallSnapshot()
			snapshot.Cut = snapshot.Cut.With(waitingMember, wait.JSON())
		}
	}
	if candidates != 1 {
		return source.Kept{}
	}
	return snapshot
}

// readInferredWait adds to the update of a subagent's snapshot whether the subagent waits. It returns the time of
// the snapshot, which is otherwise at.
func readInferredWait(update *source.Update, snapshot wire.Object, at time.Time) time.Time {
	wait := snapshot.Object(waitingMember)
	since := wait.Time("timestamp")
	update.InferredWait = &since
	if since.IsZero() {
		return at
	}
	update.Activity = "Waiting for permission"
	if tool := wait.Text("name"); tool != "" {
		update.Activity += " to use " + tool
	}
	update.Activity += " (inferred)"
	return since
}
