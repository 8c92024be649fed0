package open

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

func sourceOf(frame wire.Object) tasklog.Source { return tasklog.Source(frame.Text("source")) }

func read(_ source.Memo, task string, frame wire.Object) source.Facts {
	from := sourceOf(frame)
	facts := source.Facts{
		Unreadable: from == "",
		At:         timeOf(frame, "time"),
		Open: &source.OpenFacts{
			Source:    from,
			Live:      readLive(frame),
			Close:     frame.True("close"),
			LostAfter: time.Duration(min(frame.CountOrZero("lost_after_ms"), maxLostAfterMS)) * time.Millisecond,
		},
	}
	if task != "" {
		facts.Updates = []source.Update{readPatch(task, frame)}
	}
	return facts
}

// readLive returns the entries of a frame's inventory, or nil if it has none.
func readLive(frame wire.Object) []source.Update {
	if !frame.IsArray("live") {
		return nil
	}
	from := sourceOf(frame)
	entries := []source.Update{}
	for _, task := range gjson.Parse(frame.Raw("live")).ForEach {
		entries = append(entries, source.Update{IsPatch: true, Source: from, Task: strings.Clone(task.Str), Signal: source.Progress})
	}
	return entries
}

func readPatch(task string, frame wire.Object) source.Update {
	usage := frame.Object("usage")
	update := source.Update{
		IsPatch:    true,
		Source:     sourceOf(frame),
		Task:       task,
		Kind:       oneOf(frame, "kind", tasklog.Kinds()),
		Title:      frame.Text("title"),
		Command:    frame.Text("command"),
		Prompt:     frame.Text("prompt"),
		Model:      frame.Text("model"),
		Parent:     strings.Clone(name(frame, "parent")),
		Background: frame.True("background"),
		Foreground: frame.Raw("background") == "false",
		Activity:   frame.Text("activity"),
		Usage:      tasklog.Usage{Tokens: usage.Count("tokens"), ToolUses: usage.Count("tool_uses"), DurationMS: usage.Count("duration_ms")},
		Tree:       readTree(frame.Object("workflow")),
		Status:     oneOf(frame, "status", tasklog.Statuses()),
		Summary:    frame.Text("summary"),
		Error:      frame.Text("error"),
	}
	if spent := frame.Object("spent"); len(spent) > 0 {
		update.Spent = []source.Spending{{Tokens: source.ReadSpent(spent)}}
	}
	if code := frame.Int("exit_code"); code != nil {
		update.ExitCode = new(int(*code))
	}
	if update.Status.Finished() {
		update.Signal = source.Notify
	} else if update.Status != "" {
		update.Signal = source.SetStatus
	}
	return update
}

func readTree(workflow wire.Object) *source.Tree {
	if workflow == nil {
		return nil
	}
	tree := &source.Tree{Name: workflow.Text("name")}
	for phase := range workflow.Objects("phases") {
		tree.Phases = append(tree.Phases, tasklog.Phase{Index: int(phase.CountOrZero("index")), Title: phase.Text("title")})
	}
	for agent := range workflow.Objects("agents") {
		tree.Agents = append(tree.Agents, readAgent(agent))
	}
	return tree
}

func readAgent(agent wire.Object) tasklog.Agent {
	return tasklog.Agent{
		Index:         int(agent.CountOrZero("index")),
		Phase:         int(agent.CountOrZero("phase")),
		Label:         agent.Text("label"),
		Model:         agent.Text("model"),
		State:         oneOf(agent, "state", agentStates),
		Attempt:       int(agent.CountOrZero("attempt")),
		Tokens:        agent.Count("tokens"),
		ToolCalls:     agent.Count("tool_calls"),
		DurationMS:    agent.Count("duration_ms"),
		QueuedAt:      timeOf(agent, "queued_at"),
		StartedAt:     timeOf(agent, "started_at"),
		LastTool:      agent.Text("last_tool"),
		PromptPreview: agent.Text("prompt_preview"),
		ResultPreview: agent.Text("result_preview"),
		Error:         agent.Text("error"),
		Cached:        agent.True("cached"),
	}
}

// oneOf returns a member if it is one of the words, and otherwise "".
func oneOf[Word ~string](object wire.Object, member string, words []Word) Word {
	if word := Word(object.Text(member)); slices.Contains(words, word) {
		return word
	}
	return ""
}

// timeOf reads a time. RFC 3339 allows its letters in lower case, which package time does not.
func timeOf(object wire.Object, member string) time.Time {
	return wire.Object{{Name: member, JSON: wire.Quote(strings.ToUpper(object.Text(member)))}}.Time(member)
}
