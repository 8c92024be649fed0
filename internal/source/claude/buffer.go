package claude

import (
	"bytes"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The bounds of a callBuffer.
const (
	maxBufferedCalls = 4096
	maxBufferedBytes = 4 << 20
	maxBufferedLine  = maxBufferedBytes / 4
)

// callBuffer holds the latest assistant frames that call a tool, unparsed. Any call may turn out to have
// launched a task, and only then is it stored.
type callBuffer struct {
	// lines is in order of arrival.
	lines [][]byte
	// size is the total length of lines.
	size int
}

// add buffers a copy of an assistant frame's line, and returns that copy. It returns nil if the line is
// too long or calls no tool. The oldest lines make room for it.
func (b *callBuffer) add(line []byte) []byte {
	if len(line) > maxBufferedLine || !bytes.Contains(line, []byte(`_use"`)) { // "tool_use"
		return nil
	}
	line = bytes.Clone(line)
	b.lines = append(b.lines, line)
	b.size += len(line)
	for len(b.lines) > maxBufferedCalls || b.size > maxBufferedBytes {
		b.size -= len(b.lines[0])
		b.lines[0] = nil // The array must not keep the line alive.
		b.lines = b.lines[1:]
	}
	return line
}

// find returns the frame that made a call, cut down to that call, and the call's whole input. Both are nil if
// the call is not in the buffer.
func (b *callBuffer) find(callID string) (call, input wire.Object) {
	if callID == "" {
		return nil, nil
	}
	quoted := []byte(wire.Quote(callID))
	for _, line := range slices.Backward(b.lines) {
		if !bytes.Contains(line, quoted) {
			continue
		}
		frame, _ := wire.Parse(line) // A broken line gives an empty frame, which has no blocks.
		for block := range frame.Object("message").Objects("content") {
			if block.Text("type") == "tool_use" && block.Text("id") == callID {
				return cutCall(frame, block), block.Object("input")
			}
		}
	}
	return nil, nil
}

// cutCall returns an assistant frame with one of its blocks, and without the prompt in that block.
// It leaves out the frame's uuid, because one frame can launch several tasks and each copy must be folded.
func cutCall(frame, block wire.Object) wire.Object {
	input := block.Object("input").Pick("command", "description", "name", "subagent_type", "model", "run_in_background", "timeout")
	call := block.Pick("type", "id", "name").With("input", input.JSON())
	message := wire.Object{}.With("content", wire.Array(call))
	return frame.Pick("type", "session_id", "sessionId", "timestamp", "agent_id", "agentId").With("message", message.JSON())
}

// maxRecent bounds the lists by which a selector notices that a start or a notification is a repeat.
const maxRecent = 4096

// appendRecent appends a value to a list, and drops the oldest so that at most maxRecent are left.
func appendRecent[T any](list []T, value T) []T {
	excess := max(len(list)+1-maxRecent, 0)
	return append(list[excess:], value)
}
