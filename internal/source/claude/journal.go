package claude

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Journal is the file in which a running workflow notes each agent's start and end. Its rows name neither
// session nor task, so it is never recognized by its content. The follower knows it by its path.
var Journal = &source.Dialect{
	Name:        "claude-journal",
	Source:      tasklog.SourceClaudeCode,
	Sparse:      true,
	Recognize:   func(wire.Object) bool { return false },
	NewSelector: func() source.Selector { return &journalSelector{} },
	FrameID:     noFrameID,
	Read:        readJournal,
}

// journalSelector keeps a journal's rows, and adds to them the numbers of their agents and phases, which
// the journal lacks. Its JSON form is its whole state, and is stored.
type journalSelector struct {
	// Session, Run and Task say whose journal it is, and are set by the caller. Run is Claude Code's id for
	// the workflow's run. Task changes if the workflow is run again.
	Session string `json:"session"`
	Run     string `json:"run"`
	Task    string `json:"task"`
	// Phases holds the titles that the script declares, and then any others in order of first use.
	Phases []string `json:"phases,omitempty"`
	// Agents holds two numbers for each key by which the journal names an agent: the agent's index,
	// counting from 1, and how often it has started.
	Agents map[string][2]int `json:"agents,omitempty"`
}

// CanCheckpoint implements [source.Resumable].
func (s *journalSelector) CanCheckpoint() bool { return true }

// Skim implements [source.Selector].
func (s *journalSelector) Skim([]byte) bool { return true }

// Select implements [source.Selector].
func (s *journalSelector) Select(row wire.Object) source.Selection {
	cut := row.Pick("type", "agentId", "label", "phase", "error")
	key := row.Text("key")
	switch row.Text("type") {
	case "launched":
		cut = cut.With("phases", s.phasesJSON())
	case "started":
		if key == "" {
			return source.Selection{}
		}
		index, attempt := s.countStart(key)
		s.addPhase(row.Text("phase"))
		cut = cut.
			With("index", strconv.Itoa(index)).
			With("attempt", strconv.Itoa(attempt)).
			With("phases", s.phasesJSON())
	case "result", "failed":
		agent, started := s.Agents[key]
		if !started {
			return source.Selection{}
		}
		cut = cut.With("index", strconv.Itoa(agent[0]))
		if row.Has("result") {
			cut = cut.With("result", wire.Quote(resultPreview(row)))
		}
	default:
		return source.Selection{}
	}
	return source.Selection{Session: s.Session, Origin: s.Run, Keep: []source.Kept{{Task: s.Task, Cut: cut}}}
}

// countStart records that the agent with a key has started, and returns its index and which attempt this is.
func (s *journalSelector) countStart(key string) (index, attempt int) {
	index = len(s.Agents) + 1
	attempt = 1
	if agent, known := s.Agents[key]; known {
		index = agent[0]
		attempt = agent[1] + 1
	}
	s.Agents = withEntry(s.Agents, key, [2]int{index, attempt})
	return index, attempt
}

func (s *journalSelector) addPhase(title string) {
	if title != "" && !slices.Contains(s.Phases, title) {
		s.Phases = append(s.Phases, title)
	}
}

func (s *journalSelector) phasesJSON() string {
	quoted := make([]string, len(s.Phases))
	for i, title := range s.Phases {
		quoted[i] = wire.Quote(title)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}

// maxPreviewRunes is where Claude Code itself cuts an agent's result for the tree.
const maxPreviewRunes = 400

// resultPreview returns the start of an agent's result. A result that is not a string is shown as JSON.
func resultPreview(row wire.Object) string {
	text := row.Raw("result")
	if strings.HasPrefix(text, `"`) {
		text = row.Text("result")
	}
	runes := 0
	for offset := range text {
		if runes == maxPreviewRunes {
			return text[:offset] + "…"
		}
		runes++
	}
	return text
}

var (
	// phaseListPattern captures the inside of the array in `export const meta = {… phases: […]`.
	// A bracket in a string does not end the array.
	phaseListPattern = lazyRegexp(`(?s)export\s+const\s+meta\b.*?\bphases["']?\s*:\s*\[((?:[^\]"'` + "`" + `]|"[^"]*"|'[^']*'|` + "`[^`]*`" + `)*)\]`)
	// phaseTitlePattern captures a title in its first group or its second, depending on the quotes.
	phaseTitlePattern = lazyRegexp(`\btitle["']?\s*:\s*(?:"([^"\\]+)"|'([^'\\]+)')`)
)

// DeclaredPhases returns the titles of the phases in the meta object of a workflow's script.
func DeclaredPhases(script string) []string {
	list := phaseListPattern().FindStringSubmatch(script)
	if list == nil {
		return nil
	}
	var titles []string
	for _, match := range phaseTitlePattern().FindAllStringSubmatch(list[1], -1) {
		titles = append(titles, match[1]+match[2])
	}
	return titles
}

var agentStateByRowType = map[string]tasklog.AgentState{
	"started": tasklog.AgentRunning,
	"result":  tasklog.AgentDone,
	"failed":  tasklog.AgentFailed,
}

// readJournal is the Read function of [Journal]. The tree is provisional, because its indexes are the
// selector's own and need not be those of Claude Code.
func readJournal(_ source.Memo, task string, row wire.Object) source.Facts {
	tree := &source.Tree{Provisional: true}
	update := source.Update{Task: task, IfKnown: true, Tree: tree}
	phases := row.Texts("phases")
	for i, title := range phases {
		tree.Phases = append(tree.Phases, tasklog.Phase{Index: i + 1, Title: title})
	}
	if index, isAboutAgent := smallCount(row, "index"); isAboutAgent {
		agent := tasklog.Agent{
			Index:         index,
			Label:         row.Text("label"),
			Phase:         slices.Index(phases, row.Text("phase")) + 1, // It is 0 if the phase is unknown.
			State:         agentStateByRowType[row.Text("type")],
			ResultPreview: row.Text("result"),
			Error:         row.Text("error"),
		}
		agent.Attempt, _ = smallCount(row, "attempt")
		tree.Agents = []tasklog.Agent{agent}
		tree.Traces = map[int]source.AgentTrace{index: {ID: row.Text("agentId")}}

		update.LastTool = agent.Label
		update.Activity = agent.Label
		if agent.Label != "" && agent.Phase > 0 {
			update.Activity = phases[agent.Phase-1] + ": " + agent.Label
		}
	}
	return source.Facts{Updates: []source.Update{update}}
}
