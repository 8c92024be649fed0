package claude

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Journal is the file in which a running workflow notes each agent's start and end. Its rows name
// neither session nor task, so it is known by its place in a session's folder, not by its content.
var Journal = &source.Dialect{
	Name:        "claude-journal",
	Source:      tasklog.SourceClaudeCode,
	Sparse:      true,
	Recognize:   func(wire.Object) bool { return false },
	NewSelector: func() source.Selector { return &JournalSelector{} },
	FrameID:     noFrameID,
	Read:        readJournal,
}

// JournalSelector numbers a journal's agents and phases. Its JSON form is its whole state.
type JournalSelector struct {
	// Session, Run and Task say whose journal it is. Task changes if the workflow is run again.
	Session string `json:"session"`
	Run     string `json:"run"`
	Task    string `json:"task"`
	// Phases holds the titles that the script declares, and then any others in order of first use.
	Phases []string `json:"phases,omitempty"`
	// Agents holds the index and the count of starts for each of the journal's keys.
	Agents map[string][2]int `json:"agents,omitempty"`
}

// maxPreview is where Claude Code cuts an agent's result for the tree.
const maxPreview = 400

// Skim implements [source.Selector].
func (s *JournalSelector) Skim([]byte) bool { return true }

// Select implements [source.Selector].
func (s *JournalSelector) Select(row wire.Object) source.Selection {
	cut, key := row.Pick("type", "agentId", "label", "phase", "error"), row.Text("key")
	agent, known := s.Agents[key]
	switch kind := row.Text("type"); {
	case kind == "launched":
		cut = cut.With("phases", s.phasesJSON())
	case kind == "started" && key != "":
		if !known {
			agent[0] = len(s.Agents) + 1
		}
		agent[1]++
		s.Agents = with(s.Agents, key, agent)
		if phase := row.Text("phase"); phase != "" && !slices.Contains(s.Phases, phase) {
			s.Phases = append(s.Phases, phase)
		}
		cut = cut.With("index", strconv.Itoa(agent[0])).With("attempt", strconv.Itoa(agent[1])).With("phases", s.phasesJSON())
	case (kind == "result" || kind == "failed") && known:
		cut = cut.With("index", strconv.Itoa(agent[0]))
		if row.Has("result") {
			cut = cut.With("result", wire.Quote(preview(row)))
		}
	default:
		return source.Selection{}
	}
	return source.Selection{Session: s.Session, Origin: s.Run, Keep: []source.Kept{{Task: s.Task, Cut: cut}}}
}

func (s *JournalSelector) phasesJSON() string {
	quoted := make([]string, len(s.Phases))
	for i, title := range s.Phases {
		quoted[i] = wire.Quote(title)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}

func preview(row wire.Object) string {
	text := row.Raw("result")
	if strings.HasPrefix(text, `"`) {
		text = row.Text("result")
	}
	count := 0
	for at := range text {
		if count++; count > maxPreview {
			return text[:at] + "…"
		}
	}
	return text
}

var (
	declaredPhases = pattern(`(?s)export\s+const\s+meta\b.*?\bphases["']?\s*:\s*\[((?:[^\]"'` + "`" + `]|"[^"]*"|'[^']*'|` + "`[^`]*`" + `)*)\]`)
	phaseTitle     = pattern(`\btitle["']?\s*:\s*(?:"([^"\\]+)"|'([^'\\]+)')`)
)

// DeclaredPhases returns the titles of the phases in the meta object of a workflow's script.
func DeclaredPhases(script string) (titles []string) {
	if list := declaredPhases().FindStringSubmatch(script); list != nil {
		for _, title := range phaseTitle().FindAllStringSubmatch(list[1], -1) {
			titles = append(titles, title[1]+title[2])
		}
	}
	return titles
}

var journalStates = map[string]tasklog.AgentState{"started": tasklog.AgentRunning, "result": tasklog.AgentDone, "failed": tasklog.AgentFailed}

func readJournal(_ source.Memo, task string, row wire.Object) source.Facts {
	tree := &source.Tree{Provisional: true}
	update := source.Update{Task: task, IfKnown: true, Tree: tree}
	phases := row.Texts("phases")
	for i, title := range phases {
		tree.Phases = append(tree.Phases, tasklog.Phase{Index: i + 1, Title: title})
	}
	if index, ok := small(row, "index"); ok {
		agent := tasklog.Agent{
			Index: index, Label: row.Text("label"), Phase: slices.Index(phases, row.Text("phase")) + 1,
			State: journalStates[row.Text("type")], ResultPreview: row.Text("result"), Error: row.Text("error"),
		}
		agent.Attempt, _ = small(row, "attempt")
		tree.Agents = []tasklog.Agent{agent}
		if update.Activity, update.LastTool = agent.Label, agent.Label; agent.Label != "" && agent.Phase > 0 {
			update.Activity = phases[agent.Phase-1] + ": " + agent.Label
		}
	}
	return source.Facts{Updates: []source.Update{update}}
}
