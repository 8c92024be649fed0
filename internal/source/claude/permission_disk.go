package claude

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file infers from a session's files which subagent waits for a permission. The process file says only that
// a prompt is shown, and since when. A transcript that ends in an unanswered call may as well be in a slow command,
// so the prompt is put down to the one transcript that came to such a call just before it.
//
// The process file does not change when one prompt gives way to the next in a queue. That one is put down to the
// one transcript that has come to an unanswered call since.

const (
	// maxPromptDelay is how long after a call its prompt may appear. The recordings show 30 to 52 ms.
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
func (s *transcriptSelector) trackOpenStep(line, callCopy []byte) {
	switch {
	case s.openCalls == 0:
		s.openStep = openStep{}
	case s.openCalls == 1 && callCopy != nil:
		s.openStep = openStep{onlyCall: callCopy}
	default:
		s.openStep = openStep{timestamp: wire.Peek(line, "timestamp")}
	}
}

// openCall is a transcript's unanswered call. The zero value is none.
type openCall struct {
	// file is the transcript's name.
	file string
	// at is the time of the transcript's openStep, and tool is "" unless it has only one open call.
	at   time.Time
	tool string
}

// openCall returns the transcript's unanswered call, and false if it has none.
func (s *transcriptSelector) openCall(file string) (openCall, bool) {
	if s.openCalls == 0 {
		return openCall{}, false
	}
	row := wire.Object{}.With("timestamp", wire.Quote(s.openStep.timestamp))
	if s.openStep.onlyCall != nil {
		row, _ = wire.Parse(s.openStep.onlyCall) // A broken line gives an empty row, which has no time.
	}
	return openCall{file: file, at: row.Time("timestamp"), tool: firstBlock(row, "tool_use").Text("name")}, true
}

// Waiting implements [source.Linker].
func (l *linker) Waiting(since time.Time) source.Kept {
	l.asking = l.findAskingCall(since)
	if !isOfSubagent(source.File{Name: l.asking.file}) {
		return source.Kept{}
	}
	if l.asking.at.After(since) {
		since = l.asking.at
	}
	wait := wire.Object{}.With("timestamp", wire.Quote(since.Format(time.RFC3339Nano))).With("name", wire.Quote(l.asking.tool))
	snapshot := l.transcripts[l.asking.file].lastCallSnapshot()
	snapshot.Cut = snapshot.Cut.With(waitingMember, wait.JSON())
	return snapshot
}

// findAskingCall returns the call that a prompt is for, or the zero value if that is in doubt. The session's own calls
// and those of workflows' agents compete for the prompt, though neither is a task that could be shown as waiting.
func (l *linker) findAskingCall(since time.Time) openCall {
	var justBefore, later []openCall
	for file, transcript := range l.transcripts {
		call, isOpen := transcript.openCall(file)
		switch {
		case !isOpen:
		case call.at.After(since):
			later = append(later, call)
		case since.Sub(call.at) <= maxPromptDelay:
			justBefore = append(justBefore, call)
		}
	}
	switch {
	case len(justBefore) == 1:
		return justBefore[0]
	case len(justBefore) > 1:
		return openCall{}
	case slices.Contains(later, l.asking):
		return l.asking // It was the only one once, and other calls come and go while it waits.
	case len(later) == 1 && l.isStillPrompting(since):
		return later[0]
	}
	return openCall{}
}

// isStillPrompting reads the process files again. They were last read before the transcripts, and since then the
// prompt may have been answered, and the next call made without one.
func (l *linker) isStillPrompting(since time.Time) bool {
	folder := filepath.Join(l.folder, "../../..", processesFolder)
	return slices.ContainsFunc(l.host.List(folder), func(file source.File) bool {
		if filepath.Ext(file.Name) != ".json" {
			return false
		}
		content, _ := wire.Parse(l.host.ReadFile(file.Path, frames.MaxSize)) // A file that is being rewritten says nothing.
		return promptShownAt(content).Equal(since)
	})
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
