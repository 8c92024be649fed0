package claude

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Transcript is the file in which Claude Code keeps the conversation of a session or of a subagent.
var Transcript = &source.Dialect{
	Name:          "claude-transcript",
	Source:        tasklog.SourceClaudeCode,
	Revision:      1,
	OriginMayMove: true,
	Sparse:        true,
	Recognize:     func(row wire.Object) bool { return row.Text("sessionId") != "" && row.Text("type") != "" },
	NewSelector:   func() source.Selector { return &transcriptSelector{} },
	FrameID:       noFrameID,
	Read:          readTranscript,
}

// noFrameID is the FrameID function of the dialects on disk. They cannot use the ids of rows, because a
// row can be stored as several frames, and some rows have no id.
func noFrameID(wire.Object) string { return "" }

// transcriptSelector keeps the rows that are about tasks. A transcript without any has no run.
//
// Its JSON form is stored. Whenever CanCheckpoint is true, that form is all that a new
// selector needs to go on from the same place.
type transcriptSelector struct {
	// Session, if the caller sets it, is used instead of the session id on the rows.
	Session string `json:"session,omitempty"`
	// Agent is set by the caller to the subagent whose transcript this is.
	Agent string `json:"agent,omitempty"`
	// SubagentOfCall, if the caller sets it, returns the subagent that a tool call launched, or "".
	SubagentOfCall func(call string) string `json:"-"`
	// InWorkflow is set by the caller for the transcript of a workflow's agent, which is not a task.
	InWorkflow bool `json:"in_workflow,omitzero"`

	// SessionByTask maps each task to its session. A task stays in the session that its output file is named for,
	// whatever /clear and forks do to the id on the rows.
	SessionByTask map[string]string `json:"homes,omitempty"`
	// LatestSession is the session of the latest selection. It is empty until a row has been kept.
	LatestSession string `json:"latest,omitempty"`
	// Workflows maps Claude Code's id for each run of a workflow to the latest task that ran it.
	Workflows map[string]string `json:"workflows,omitempty"`
	// Launches maps the same id to every task that ran it, in order.
	Launches map[string][]workflowLaunch `json:"launches,omitempty"`
	// Described maps each session to the description of the run that was last stored in it.
	Described map[string]string `json:"described,omitempty"`
	// Model is the one that wrote the transcript's latest message.
	Model string `json:"model,omitempty"`
	// Cleared is true if the transcript was begun by /clear.
	Cleared bool `json:"cleared,omitzero"`
	// Seen holds the hashes of the latest notifications and kept rows, because each may be written several
	// times. It also holds the endedHash of each task that has had a notification.
	Seen []uint64 `json:"seen,omitempty"`
	// Undelivered holds the hashes of the notifications that were kept when they were queued, and whose
	// author is not known yet.
	Undelivered []uint64 `json:"undelivered,omitempty"`
	// GuessedAt maps each task whose end was guessed to the time of the latest guess.
	GuessedAt map[string]time.Time `json:"guessed,omitempty"`
	// Teammates maps each name and title of a teammate to its task. IsTeammate is true in a teammate's transcript.
	Teammates  map[string]string `json:"teammates,omitempty"`
	IsTeammate bool              `json:"is_teammate,omitzero"`
	// OwnedShells lists the shells that are killed, with no notification, when this subagent returns.
	OwnedShells []string    `json:"bound,omitempty"`
	Lich        lichWorkers `json:"lich,omitzero"`

	// Idle is true if the model's latest message called no tool.
	Idle bool `json:"idle,omitzero"`
	// CallCount counts the model's messages that called a tool.
	CallCount int `json:"calls,omitzero"`
	// LastCall is the JSON text of the part of the snapshot that describes the latest call.
	LastCall string `json:"last_call,omitempty"`
	// LastError is that of the part that describes the latest API error, or the message that followed it.
	LastError string `json:"last_error,omitempty"`
	// Meter is used only if Agent is set.
	Meter tokenMeter `json:"meter,omitzero"`

	calls callBuffer
	// openCalls counts the calls whose results have not come yet.
	openCalls int
	// openStep is the latest call or result, while openCalls is above 0.
	openStep openStep
	// unparsedCall is the line of the latest call, until lastCallSnapshot has made LastCall from it.
	unparsedCall []byte
	// undecided holds the receipts that may be lich's or Claude Code's own. A later row shows which.
	undecided []toolResult
}

// CanCheckpoint reports whether a later row can need none of the state that the JSON form leaves out.
func (s *transcriptSelector) CanCheckpoint() bool { return s.openCalls == 0 && len(s.undecided) == 0 }

// Skim implements [source.Selector].
func (s *transcriptSelector) Skim(line []byte) bool {
	rowType := wire.Peek(line, "type")
	if s.Agent != "" {
		s.Meter.add(rowType, line)
	}
	switch rowType {
	case costRowType: // It is no reason to open a run.
		return s.LatestSession != ""
	case "assistant":
		s.trackModelMessage(line)
		mayEndTasks := s.Idle && (len(s.OwnedShells) > 0 || s.IsTeammate)
		return mayEndTasks || len(s.undecided) > 0
	case "user":
		isToolResult := containsAny(line, `_use_id"`) // "tool_use_id"
		if isToolResult {
			s.openCalls = max(s.openCalls-1, 0)
			s.trackOpenStep(line, nil)
			return s.resultMayBeAboutTask(line)
		}
		// Once there are tasks, every prompt matters, because it may begin a turn.
		return s.LatestSession != "" || containsAny(line, "-notification", "-message", "/clear") || s.mayNameOtherTask(line)
	case "queue-operation", "attachment":
		if containsAny(line, "-notification", "-message", "[lich]") || s.mayNameOtherTask(line) {
			return true
		}
		return len(s.undecided) > 0 && containsAny(line, "lich session")
	default:
		return containsAny(line, forkedSkillTag) || s.mayNameOtherTask(line)
	}
}

// mayNameOtherTask is mayNameTask for a row, which names the subagent whose transcript it is in.
func (s *transcriptSelector) mayNameOtherTask(line []byte) bool {
	if s.Agent != "" {
		return mayNameTask(line, 1)
	}
	return mayNameTask(line, 0)
}

// trackModelMessage counts and buffers the tool call in a row of the type "assistant", if it has one.
func (s *transcriptSelector) trackModelMessage(line []byte) {
	callsTool := containsAny(line, `_use"`) && containsAny(line, `"input"`) // "tool_use"
	s.Idle = !callsTool
	if s.Agent != "" {
		s.trackAPIError(line)
	}
	s.trackModel(line)
	if !callsTool {
		endsTurn := containsAny(line, `_turn"`) // "end_turn"
		if endsTurn {
			s.calls = callBuffer{}
			s.openCalls = 0
		}
		return
	}
	s.CallCount++
	s.openCalls++
	s.unparsedCall = s.calls.add(line)
	s.trackOpenStep(line, s.unparsedCall)
	if s.Lich.hasLaunched() && containsAny(line, "wait") {
		s.Lich.trackWaitCalls(line)
	}
}

// trackModel notes which model wrote a row of the type "assistant".
func (s *transcriptSelector) trackModel(line []byte) {
	if model := wire.Peek(line, "message.model"); model != "" && model != syntheticModel {
		s.Model = model
	}
}

// resultMayBeAboutTask reports whether keepToolResult could keep something of a row with a tool's result.
func (s *transcriptSelector) resultMayBeAboutTask(line []byte) bool {
	if len(s.Lich.OpenWaits) > 0 || containsAny(line, "kground", `_error":true`, `_error": true`) { // "background"
		return true
	}
	start := bytes.Index(line, []byte(`UseResult"`)) // "toolUseResult"
	if start < 0 {
		// A subagent's rows have only the text of a result. These are the phrases that resultFromText reads:
		// "agentId: ", a Monitor's start, and "task_id" and "resumedAgentId" in quoted JSON.
		return containsAny(line, "Id: ", "Monitor started", `k_id\"`, `AgentId\"`)
	}
	result := line[start:]
	// The answers and errors of lich name no task.
	return mayNameTask(result, 0) || containsAny(result, "lich ", "never reached")
}

// Select implements [source.Selector].
func (s *transcriptSelector) Select(row wire.Object) source.Selection {
	// Compaction may write the rows that it preserves a second time.
	id := row.Text("uuid")
	rowHash := hashStrings("row", id, row.Text("timestamp"))
	if id != "" && slices.Contains(s.Seen, rowHash) {
		return source.Selection{}
	}
	at := row.Time("timestamp")
	keep := slices.DeleteFunc(s.keep(row), func(kept source.Kept) bool { return s.predatesGuess(kept.Task, at) })
	origin := id + row.Text("timestamp") + " " + row.Text("sessionId")
	if len(keep) == 0 {
		return source.Selection{Origin: origin}
	}
	if id != "" {
		s.Seen = appendRecent(s.Seen, rowHash)
	}
	lastTask := keep[len(keep)-1].Task
	s.LatestSession = cmp.Or(s.SessionByTask[lastTask], s.LatestSession, s.sessionOf(row))
	keep[0].Cut = s.describeRun(keep[0].Cut, row)
	return source.Selection{Session: s.LatestSession, Origin: origin, Keep: keep}
}

// describeRun adds to a cut frame what its row says of the run, unless the latest session has that already.
func (s *transcriptSelector) describeRun(cut, row wire.Object) wire.Object {
	description := row.Pick("cwd", "version", "gitBranch")
	// A run's model is that of the session's own conversation, so a subagent's transcript does not give it.
	if s.Model != "" && s.Agent == "" && !s.InWorkflow {
		description = description.With("model", wire.Quote(s.Model))
	}
	text := description.JSON()
	if len(description) == 0 || s.Described[s.LatestSession] == text {
		return cut
	}
	s.Described = withEntry(s.Described, s.LatestSession, text)
	for _, member := range description {
		cut = cut.With(member.Name, member.JSON)
	}
	return cut
}

// keep returns the frames to store on account of a row.
func (s *transcriptSelector) keep(row wire.Object) []source.Kept {
	switch row.Text("type") {
	case "assistant":
		return s.keepModelMessage(row)
	case costRowType:
		return s.keepCostRow(row)
	case "queue-operation":
		if row.Text("operation") != "enqueue" {
			return nil
		}
		keep, _ := s.keepDelivery(row, nil, row.Text("content"))
		return keep
	case "attachment":
		return s.keepAttachment(row)
	case "user":
		if block := firstBlock(row, "tool_result"); block != nil {
			return s.keepToolResult(row, block)
		}
		return s.keepPrompt(row)
	default:
		return s.keepOtherRow(row)
	}
}

// keepModelMessage handles a row of the type "assistant". If lich had taken a call over, it would have
// said so before the model went on, so all undecided receipts are Claude Code's own. If the row ends the
// subagent's turn, it is also kept as the end of each shell that the subagent owns, and of a teammate's work.
func (s *transcriptSelector) keepModelMessage(row wire.Object) []source.Kept {
	keep := s.keepUndecided(func(toolResult) bool { return true })
	endsTurn := row.Object("message").Text("stop_reason") == "end_turn"
	if endsTurn {
		for _, shell := range s.OwnedShells {
			keep = append(keep, source.Kept{Task: shell, Cut: s.cutRow(row)})
		}
		s.OwnedShells = nil
	}
	if s.IsTeammate && (endsTurn || row.Has("apiErrorStatus")) {
		keep = append(keep, s.keepTeammateTurnEnd(row))
	}
	return keep
}

// cutRow returns a row without its content. The caller adds what the fold needs of that.
func (s *transcriptSelector) cutRow(row wire.Object) wire.Object {
	names := []string{"type", "operation", "uuid", "sessionId", "session_id", "timestamp"}
	if !s.InWorkflow { // The agentId becomes a task's parent, and a workflow's agent cannot be one.
		names = append(names, "agentId")
	}
	return row.Pick(names...)
}

func (s *transcriptSelector) sessionOf(row wire.Object) string {
	return cmp.Or(s.Session, row.Text("sessionId"), unknownSession)
}

// assignSession decides which session a task belongs to, unless that is known. It goes by the path of one
// of the task's files, which may be empty, and otherwise by the row.
func (s *transcriptSelector) assignSession(task string, row wire.Object, path string) {
	if s.SessionByTask[task] == "" {
		s.SessionByTask = withEntry(s.SessionByTask, task, cmp.Or(sessionInPath(path), s.sessionOf(row)))
	}
}

// assignLaunchSession is assignSession for a kind of launch whose row may lack a path. The row's session_id then
// names the same session that a path would.
func (s *transcriptSelector) assignLaunchSession(task string, row wire.Object, path string) {
	if owner := row.Text("session_id"); owner != "" && path == "" && s.SessionByTask[task] == "" {
		s.SessionByTask = withEntry(s.SessionByTask, task, owner)
	}
	s.assignSession(task, row, path)
}

var sessionFolderPattern = lazyRegexp(`[/\\]([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})[/\\](?:tasks|subagents)[/\\]`)

// sessionInPath returns the session whose folder holds a task's file, or "".
func sessionInPath(path string) string {
	if match := sessionFolderPattern().FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

// withEntry sets an entry of a map, which it creates if it is nil, and returns the map.
func withEntry[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}
