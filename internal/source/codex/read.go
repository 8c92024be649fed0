package codex

import (
	"cmp"
	"path"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// These keys of the memo describe the run's thread.
const (
	// memoOwner is the thread's id if it is a subagent, and so the parent of the run's other tasks.
	memoOwner = "owner"
	// memoLegacy is set if the rollout has no items.
	memoLegacy = "legacy"
	// memoNickname is the title of a subagent of v1 whose prompt was not stored.
	memoNickname = "nickname"
)

// reading is one call of read.
type reading struct {
	memo  source.Memo
	task  string
	frame wire.Object
	facts source.Facts
}

func read(memo source.Memo, task string, frame wire.Object) source.Facts {
	r := &reading{memo: memo, task: task, frame: frame, facts: source.Facts{At: frame.Time("timestamp")}}
	switch frame.Text("type") {
	case typeMeta:
		r.readHeader()
	case typeContext:
		r.readContext()
	case typeTurnStarted:
		r.readTurnStart()
	case typeUserMessage:
		r.readPrompt()
	case typeUsage:
		r.readProgress()
	case typeTurnComplete, typeTurnAborted:
		r.readTurnEnd()
	case typeInventory, typeOutput:
		r.readCommandState()
	case typeCommand:
		r.readCommandEnd()
	case typeActivity:
		r.readActivity()
	case typeAgentCall:
		r.readAgentCall()
	case typeNotice:
		r.readNotice()
	default:
		r.facts.NotUnderstood = true
	}
	return r.facts
}

func (r *reading) add(update source.Update) { r.facts.Updates = append(r.facts.Updates, update) }

func (r *reading) readHeader() {
	frame := r.frame
	parent := frame.Text("parent_thread_id")
	session := cmp.Or(frame.Text("session_id"), parent, frame.Text("id"))
	r.facts.SessionID = session
	r.facts.Folder = frame.Text("cwd")
	r.facts.Commit = frame.Object("git").Text("commit_hash")
	r.facts.Branch = frame.Object("git").Text("branch")
	r.facts.AgentVersion = frame.Text("cli_version")
	if isLegacy(frame) {
		r.memo[memoLegacy] = "true"
	}
	if r.task == "" {
		return
	}
	r.memo[memoOwner] = r.task
	update := r.subagent(source.Describe)
	if parent != session {
		update.Parent = parent
	}
	if update.Title == "" {
		r.memo[memoNickname] = frame.Text("agent_nickname")
	}
	r.add(update)
}

// subagent returns an update about the frame's task, with whichever of a subagent's names the frame has.
func (r *reading) subagent(signal source.Signal) source.Update {
	update := source.Update{Task: r.task, Signal: signal, Kind: tasklog.KindAgent, NativeType: "subagent", Background: true}
	update.Model = r.frame.Text("model")
	if agentPath := r.frame.Text("agent_path"); agentPath != "" {
		update.Title = path.Base(agentPath)
		update.Aliases = append(update.Aliases, agentPath)
	}
	if nickname := r.frame.Text("agent_nickname"); nickname != "" {
		update.Aliases = append(update.Aliases, nickname)
	}
	if role := r.frame.Text("agent_role"); role != "" {
		update.Details = map[string]string{"subagent_type": role}
	}
	return update
}

// titleOf returns the first line of a prompt, or "" if that was not stored.
func titleOf(prompt string) string {
	if prompt == source.Omitted {
		return ""
	}
	first, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	return strings.TrimSpace(first)
}

// errorOf returns a frame's error. If that is the body of a response from the model's API, it returns its message.
func errorOf(frame wire.Object) string {
	text := frame.Text("error")
	body, _ := wire.Parse([]byte(text)) // Most errors are sentences.
	return cmp.Or(body.Object("error").Text("message"), text)
}
