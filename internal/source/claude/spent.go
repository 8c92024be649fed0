package claude

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file adds up the model calls in the transcripts of subagents and of workflows' agents. The sums are stored as
// snapshots, so there is no frame for a call. The stream has no such sums: it gives each message's output as it stood
// at the first token, and leaves some messages out.

// syntheticModel marks a message that Claude Code wrote itself, such as an API error.
const syntheticModel = "<synthetic>"

// tokenMeter adds up the calls in one transcript. Its JSON form is stored in checkpoints.
type tokenMeter struct {
	// FirstRow is the id of the first row, which a copy of the file has too. It is "" until there is a row.
	FirstRow string `json:"first_row,omitempty"`
	// Continues is true if the conversation began in another file, as it does for a subagent that outlives /clear.
	Continues bool `json:"continues,omitzero"`
	// Inherits is true while the rows of a forked subagent are those of the parent that it was forked from.
	Inherits bool `json:"inherits,omitzero"`
	// Since and Until are the times of the first row and of the latest message.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Model is that of the first call.
	Model string `json:"model,omitempty"`

	// A message has a row for each of its blocks, and the last row has its final counts. So Latest is kept apart
	// from the sum of the Earlier messages.
	Earlier callTokens `json:"earlier,omitzero"`
	Latest  callTokens `json:"latest,omitzero"`
	// Messages holds the hashes of the latest messages' ids, in order. Compaction may write old ones again.
	Messages []uint64 `json:"messages,omitempty"`
}

// callTokens is the tokens of some calls.
type callTokens struct {
	Tokens  tasklog.Spent `json:"tokens,omitzero"`
	Inexact bool          `json:"inexact,omitzero"`
}

func (c callTokens) plus(other callTokens) callTokens {
	return callTokens{Tokens: c.Tokens.Plus(other.Tokens), Inexact: c.Inexact || other.Inexact}
}

// add takes the next line of the transcript, which is a row of the given type.
func (m *tokenMeter) add(rowType string, line []byte) {
	if m.FirstRow == "" {
		m.begin(rowType, line)
	}
	switch {
	case rowType == "user":
		m.Inherits = false
	case rowType == "assistant" && !m.Inherits:
		m.addMessage(wire.Split(line))
	}
}

func (m *tokenMeter) begin(rowType string, line []byte) {
	if rowType == "fork-context-ref" {
		m.Inherits = true
		return
	}
	row := wire.Split(line)
	m.FirstRow = cmp.Or(row.Text("uuid"), row.Text("timestamp"))
	m.Continues = row.Has("parentUuid") && !m.Inherits
	m.Since = row.Time("timestamp")
	m.Until = m.Since
}

func (m *tokenMeter) addMessage(row wire.Object) {
	if at := row.Time("timestamp"); at.After(m.Until) {
		m.Until = at
	}
	message := row.Object("message")
	if message.Text("model") == syntheticModel || row.True("isApiErrorMessage") {
		return
	}
	m.Model = cmp.Or(m.Model, message.Text("model"))

	id := hashStrings(cmp.Or(message.Text("id"), row.Text("uuid")))
	switch slices.Index(m.Messages, id) {
	case -1:
		m.Messages = appendRecent(m.Messages, id)
		m.Earlier = m.Earlier.plus(m.Latest)
		m.Latest = tokensOfMessage(message)
	case len(m.Messages) - 1:
		if again := tokensOfMessage(message); again.Tokens.Total() >= m.Latest.Tokens.Total() {
			m.Latest = again
		}
	}
}

func tokensOfMessage(message wire.Object) callTokens {
	usage := message.Object("usage")
	hasCounts := usage.Count("input_tokens") != nil && usage.Count("output_tokens") != nil
	// The count of output arrives together with the reason for stopping.
	isUnfinished := message.Raw("stop_reason") == "null"
	return callTokens{
		Inexact: !hasCounts || isUnfinished,
		Tokens: tasklog.Spent{
			Input:      usage.CountOrZero("input_tokens"),
			Output:     usage.CountOrZero("output_tokens"),
			CacheRead:  usage.CountOrZero("cache_read_input_tokens"),
			CacheWrite: usage.CountOrZero("cache_creation_input_tokens"),
		},
	}
}

// spending returns the transcript's calls as a part of a subagent's.
func (m *tokenMeter) spending() source.Spending {
	sum := m.Earlier.plus(m.Latest)
	return source.Spending{Part: m.FirstRow, Tokens: sum.Tokens, Inexact: sum.Inexact, Continues: m.Continues, Until: m.Until}
}

// workflowLaunch is one of the tasks that have run a workflow's run. They all write to the same folder.
type workflowLaunch struct {
	Task string    `json:"task"`
	At   time.Time `json:"at,omitzero"`
}

// workflowAgent is the transcript of an agent in a workflow's run.
type workflowAgent struct {
	run   string
	meter *tokenMeter
}

// launchAt returns the task that was running a workflow's run at a time. The launches must not be empty.
func launchAt(launches []workflowLaunch, at time.Time) string {
	for _, launch := range slices.Backward(launches) {
		if !launch.At.After(at) {
			return launch.Task
		}
	}
	return launches[0].Task
}

// Totals returns a snapshot for each workflow that has had an agent, with one part for each model.
func (l *linker) Totals() []source.Kept {
	partsOfTask := map[string]map[string]source.Spending{}
	for _, agent := range l.workflowAgents {
		launches := l.launches[agent.run]
		if len(launches) == 0 || agent.meter.FirstRow == "" {
			continue
		}
		task := launchAt(launches, agent.meter.Since)
		model := agent.meter.Model
		partsOfTask[task] = withEntry(partsOfTask[task], model, addAgent(partsOfTask[task][model], agent.meter))
	}

	var totals []source.Kept
	for _, task := range slices.Sorted(maps.Keys(partsOfTask)) {
		// An agent has no model until its first call. Its part is always stored, so that the fold sees it empty again.
		byModel := withEntry(partsOfTask[task], "", partsOfTask[task][""])
		var parts []wire.Object
		for _, model := range slices.Sorted(maps.Keys(byModel)) {
			parts = append(parts, cutSpending(byModel[model]))
		}
		cut := wire.Object{}.With("type", `"spent"`).With("spent", wire.Array(parts...))
		totals = append(totals, source.Kept{Task: task, Cut: cut})
	}
	return totals
}

// addAgent returns a part of a workflow with one more agent.
func addAgent(part source.Spending, meter *tokenMeter) source.Spending {
	agent := meter.spending()
	part.Part = meter.Model
	part.Model = meter.Model
	part.Agents++
	part.Tokens = part.Tokens.Plus(agent.Tokens)
	part.Inexact = part.Inexact || agent.Inexact || agent.Continues
	if agent.Until.After(part.Until) {
		part.Until = agent.Until
	}
	return part
}

// cutSpending returns a part as an element of a snapshot's member "spent".
func cutSpending(part source.Spending) wire.Object {
	cut := wire.Object{}.With("id", wire.Quote(part.Part)).With("tokens", source.SpentJSON(part.Tokens))
	if !part.Until.IsZero() {
		cut = cut.With("timestamp", wire.Quote(part.Until.Format(time.RFC3339Nano)))
	}
	if part.Agents > 0 {
		cut = cut.With("model", wire.Quote(part.Model)).With("agents", strconv.Itoa(part.Agents))
	}
	if part.Inexact {
		cut = cut.With("inexact", "true")
	}
	if part.Continues {
		cut = cut.With("continues", "true")
	}
	return cut
}

// readSpending returns the parts in a snapshot, and the latest time in them.
func readSpending(snapshot wire.Object) (parts []source.Spending, latest time.Time) {
	for cut := range snapshot.Objects("spent") {
		part := source.Spending{
			Part:      cut.Text("id"),
			Tokens:    source.ReadSpent(cut.Object("tokens")),
			Inexact:   cut.True("inexact"),
			Continues: cut.True("continues"),
			Until:     cut.Time("timestamp"),
			Model:     cut.Text("model"),
		}
		part.Agents, _ = smallCount(cut, "agents")
		parts = append(parts, part)
		if part.Until.After(latest) {
			latest = part.Until
		}
	}
	return parts, latest
}
