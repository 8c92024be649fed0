package codex

import (
	"strconv"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file adds up the tokens and the tool calls of a subagent's turn. The sums are stored with the turn's end, and
// until then as a snapshot, so an import stores no frame for a call.

// Snapshots is the dialect for the progress of a turn that has not ended. No input has these frames.
var Snapshots = &source.Dialect{
	Name:        "codex-snapshots",
	Source:      tasklog.SourceCodex,
	Sparse:      true,
	Recognize:   func(wire.Object) bool { return false },
	NewSelector: func() source.Selector { return nil },
	FrameID:     func(wire.Object) string { return "" },
	Read:        read,
}

// tokenCount is one of Codex's counts. Input includes Cached and CacheWrite, and Output includes reasoning.
type tokenCount struct {
	Total      int64 `json:"total,omitzero"`
	Input      int64 `json:"input,omitzero"`
	Cached     int64 `json:"cached,omitzero"`
	CacheWrite int64 `json:"cache_write,omitzero"`
	Output     int64 `json:"output,omitzero"`
}

func readTokenCount(usage wire.Object) tokenCount {
	return tokenCount{
		Total:      usage.CountOrZero("total_tokens"),
		Input:      usage.CountOrZero("input_tokens"),
		Cached:     usage.CountOrZero("cached_input_tokens"),
		CacheWrite: usage.CountOrZero("cache_write_input_tokens"),
		Output:     usage.CountOrZero("output_tokens"),
	}
}

// since returns how much a count has grown, and false if it has been reset instead.
func (c tokenCount) since(before tokenCount) (tokenCount, bool) {
	growth := tokenCount{
		Total:      c.Total - before.Total,
		Input:      c.Input - before.Input,
		Cached:     c.Cached - before.Cached,
		CacheWrite: c.CacheWrite - before.CacheWrite,
		Output:     c.Output - before.Output,
	}
	return growth, min(growth.Total, growth.Input, growth.Cached, growth.CacheWrite, growth.Output) >= 0
}

// usage is the selector's knowledge of what the thread has used. Its JSON form is stored in checkpoints.
type usage struct {
	// Count is the thread's latest total. It is the parent's until HasOwnCount, and may include the parent's after.
	Count       tokenCount `json:"count,omitzero"`
	HasOwnCount bool       `json:"has_own_count,omitzero"`
	// LastResponse identifies the latest record of usage. Once there is one, the counts only repeat the records.
	LastResponse string    `json:"last_response,omitempty"`
	Turn         turnUsage `json:"turn,omitzero"`
}

// turnUsage is the sums of the latest turn.
type turnUsage struct {
	ID string `json:"id,omitempty"`
	// Timestamp is that of the latest line that changed the sums.
	Timestamp string `json:"timestamp,omitempty"`
	// Uncounted is true if the model has written something since the latest count. Counted is true once there is one.
	Uncounted bool          `json:"uncounted,omitzero"`
	Counted   bool          `json:"counted,omitzero"`
	Tokens    int64         `json:"tokens,omitzero"`
	Spent     tasklog.Spent `json:"spent,omitzero"`
	Inexact   bool          `json:"inexact,omitzero"`
	ToolUses  int64         `json:"tool_uses,omitzero"`
	LastTool  string        `json:"last_tool,omitempty"`
	// Unstored is true while no frame of the rollout's own run has the sums as they are.
	Unstored bool `json:"unstored,omitzero"`
}

func (t *turnUsage) changedBy(l line) {
	t.Timestamp = l.Text("timestamp")
	t.Unstored = true
}

func (u *usage) addToolUse(l line) {
	u.Turn.ToolUses++
	u.Turn.LastTool = l.body.Text("name")
	u.Turn.changedBy(l)
}

// inheritCount takes the total in a line of copied history, if it has one.
func (u *usage) inheritCount(l line) {
	if total := l.body.Object("info").Object("total_token_usage"); l.kind == typeTokenCount && total != nil {
		u.Count = readTokenCount(total)
	}
}

// addCount adds to the turn what one of the thread's own counts has that is new.
func (u *usage) addCount(l line) {
	info := l.body.Object("info")
	totalUsage, lastUsage := info.Object("total_token_usage"), info.Object("last_token_usage")
	total := readTokenCount(totalUsage)
	// Codex repeats a count when only its rate limits have changed. But a child that starts from 0 may reach
	// its parent's total by chance.
	isRepeat := total == u.Count && (u.HasOwnCount || !u.Turn.Uncounted)
	if totalUsage == nil || isRepeat || u.LastResponse != "" {
		return
	}
	// Only some releases start a child from its parent's total, so the first count cannot be compared with that.
	added, hasGrown := total.since(u.Count)
	addedUsage := totalUsage
	if !u.HasOwnCount || !hasGrown {
		added = readTokenCount(lastUsage)
		addedUsage = lastUsage
	}
	u.Count = total
	u.HasOwnCount = true
	u.Turn.add(l, added, addedUsage)
}

// addRecord adds the response in a record of usage. Unlike a count, that is written before the response's tools run.
func (u *usage) addRecord(l line) {
	response, used := l.body.Text("response_id"), l.body.Object("usage")
	if used == nil || response == "" {
		return
	}
	if record := response + used.JSON(); record != u.LastResponse {
		u.LastResponse = record
		u.Turn.add(l, readTokenCount(used), used)
	}
}

// add adds tokens, which were worked out from an object of a line.
func (t *turnUsage) add(l line, added tokenCount, from wire.Object) {
	uncached := added.Input - added.Cached - added.CacheWrite
	hasFigures := from.Count("input_tokens") != nil && from.Count("output_tokens") != nil
	t.Inexact = t.Inexact || !hasFigures || uncached < 0
	t.Spent = t.Spent.Plus(tasklog.Spent{
		Input: max(uncached, 0), Output: added.Output, CacheRead: added.Cached, CacheWrite: added.CacheWrite,
	})
	t.Tokens += added.Total
	t.Counted = true
	t.Uncounted = false
	t.changedBy(l)
}

// cutShort notes that the turn was interrupted or killed, so that a response which has no count will never have one.
func (t *turnUsage) cutShort() { t.Inexact = t.Inexact || t.Uncounted }

// members returns the sums as members of a frame.
func (t *turnUsage) members() wire.Object {
	members := withText(nil, "name", t.LastTool).With("spent", source.SpentJSON(t.Spent))
	if t.Counted {
		members = members.With("tokens", strconv.FormatInt(t.Tokens, 10))
	}
	if t.ToolUses > 0 {
		members = members.With("tool_uses", strconv.FormatInt(t.ToolUses, 10))
	}
	// Some providers of models report no usage.
	if t.Inexact || (t.Uncounted && !t.Counted) {
		members = members.With("inexact", "true")
	}
	return members
}

// unstoredUsage returns a frame with the sums of a subagent's latest turn, or nothing if its run has them.
func (s *selector) unstoredUsage() []source.Kept {
	if !s.IsChild || !s.Turn.Unstored {
		return nil
	}
	cut := withText(nil, "timestamp", s.Turn.Timestamp).With("type", wire.Quote(typeUsage))
	return []source.Kept{{Task: s.Thread, Cut: append(withText(cut, "turn_id", s.Turn.ID), s.Turn.members()...)}}
}

// readUsage adds to an update the sums in the frame. A frame without any leaves the turn's tokens unknown.
func (r *reading) readUsage(update *source.Update) {
	update.LastTool = r.frame.Text("name")
	update.Usage = tasklog.Usage{Tokens: r.frame.Count("tokens"), ToolUses: r.frame.Count("tool_uses")}
	update.Spent = []source.Spending{{
		Part:    update.Life,
		Tokens:  source.ReadSpent(r.frame.Object("spent")),
		Inexact: r.frame.True("inexact") || !r.frame.Has("spent"),
	}}
}
