package claude

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Snapshots is the dialect for the facts in a session's folder that change in place: each subagent's
// latest tool call, each workflow's final file, and what each has spent.
// It has no selector, because no input has these frames.
// The linker makes them with lastCallSnapshot and finalFileSnapshot.
var Snapshots = &source.Dialect{
	Name:        "claude-snapshots",
	Source:      tasklog.SourceClaudeCode,
	Sparse:      true,
	Recognize:   func(wire.Object) bool { return false },
	NewSelector: func() source.Selector { return nil },
	FrameID:     noFrameID,
	Read:        readSnapshot,
}

// lastCallSnapshot returns the snapshot of the subagent whose transcript the selector reads: its latest tool
// call, without the input, its latest API error, and what it has spent, with its model. The Task is empty if
// there is none of the first three.
func (s *transcriptSelector) lastCallSnapshot() source.Kept {
	if row, err := wire.Parse(s.unparsedCall); err == nil && row.Has("agentId") {
		s.LastCall = cutLastCall(row, s.CallCount).JSON()
	}
	s.unparsedCall = nil
	cut := wire.Split([]byte(s.LastCall))
	if s.LastError != "" {
		cut = cut.With("agentId", wire.Quote(s.Agent)).With("last_error", s.LastError)
	}
	if s.Meter.FirstRow != "" {
		cut = cut.With("agentId", wire.Quote(s.Agent)).With("spent", wire.Array(cutSpending(s.Meter.spending())))
	}
	if s.Model != "" && cut.Has("agentId") {
		cut = cut.With("model", wire.Quote(s.Model))
	}
	return source.Kept{Task: cut.Text("agentId"), Cut: cut}
}

// trackAPIError notes whether a subagent's latest row of the type "assistant" stands for an API error.
func (s *transcriptSelector) trackAPIError(line []byte) {
	followsError := wire.Peek([]byte(s.LastError), "error") != ""
	if !followsError && !containsAny(line, `ApiErrorMessage"`) {
		return
	}
	row, _ := wire.Parse(line) // A broken line gives an empty row, which is no error.
	if failure := apiErrorOf(row); failure != "" || followsError {
		s.LastError = row.Pick("timestamp").With("error", wire.Quote(failure)).JSON()
	}
}

// cutLastCall makes a snapshot from the row of a subagent's latest call and the number of its calls.
func cutLastCall(row wire.Object, callCount int) wire.Object {
	call := firstBlock(row, "tool_use")
	usage := row.Object("message").Object("usage").
		Pick("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
	cut := slices.Concat(row.Pick("type", "agentId", "timestamp"), call.Pick("name"), call.Object("input").Pick("description"))
	return cut.With("usage", usage.JSON()).With("calls", strconv.Itoa(callCount))
}

// finalFileSnapshot returns the snapshot of the file that a workflow leaves at its end, without its script,
// logs and result.
func finalFileSnapshot(file wire.Object) source.Kept {
	cut := file.Pick("runId", "taskId", "timestamp", "status", "error", "workflowName",
		"startTime", "durationMs", "totalTokens", "totalToolCalls", "workflowProgress")
	return source.Kept{Task: file.Text("taskId"), Cut: cut}
}

// readSnapshot is the Read function of [Snapshots]. A snapshot never creates a task.
func readSnapshot(_ source.Memo, task string, frame wire.Object) source.Facts {
	update := source.Update{Task: task, IfKnown: true, ByTime: true}
	if frame.Has("taskId") {
		readFinalFile(&update, frame)
	} else {
		readLastCall(&update, frame)
	}
	spent, spentAt := readSpending(frame)
	update.Spent = spent
	at := cmp.Or(frame.Time("timestamp"), spentAt)
	if lastError := frame.Object("last_error"); lastError != nil {
		update.LastError = new(lastError.Text("error"))
		if errorAt := lastError.Time("timestamp"); errorAt.After(at) {
			at = errorAt
		}
	}
	if isOfSubagent := frame.Has("agentId"); isOfSubagent {
		at = readInferredWait(&update, frame, at)
	}
	return source.Facts{At: at, Updates: []source.Update{update}}
}

func readLastCall(update *source.Update, frame wire.Object) {
	update.ObservedModel = frame.Text("model")
	update.LastTool = frame.Text("name")
	update.Activity = update.LastTool
	if description := frame.Text("description"); description != "" {
		update.Activity = "Running " + description
	}
	update.Usage.ToolUses = frame.Count("calls")
	update.Usage.Tokens = sumCounts(frame.Object("usage"))
}

// sumCounts adds up the members of an object that are counts. It returns nil if there are none.
func sumCounts(object wire.Object) *int64 {
	var sum *int64
	for _, member := range object {
		count := object.Count(member.Name)
		if count == nil {
			continue
		}
		if sum == nil {
			sum = new(int64)
		}
		*sum += *count
	}
	return sum
}

func readFinalFile(update *source.Update, file wire.Object) {
	update.Tree, _ = readTree(file, "workflowProgress")
	if update.Tree == nil {
		update.Tree = &source.Tree{}
	}
	update.Tree.Traces = readTraces(file, "workflowProgress")
	update.Tree.Name = file.Text("workflowName")
	update.Usage = tasklog.Usage{
		Tokens:     file.Count("totalTokens"),
		ToolUses:   file.Count("totalToolCalls"),
		DurationMS: file.Count("durationMs"),
	}
	word := file.Text("status")
	if status := statusByWord[word]; status.Finished() {
		update.Signal = source.End
		update.Status = status
		update.NativeStatus = word
	}
	// A stopped workflow has an error too, but that is only a stack trace.
	if update.Status == tasklog.StatusFailed {
		update.Error = file.Text("error")
	}
}
