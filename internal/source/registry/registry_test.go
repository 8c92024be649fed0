package registry_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/open"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

func TestSourcesAreDistinct(t *testing.T) {
	seen := map[tasklog.Source]bool{}
	for i, agent := range registry.Agents() {
		if agent.Source == "" && agent != open.Agent {
			t.Errorf("agent %d has no source", i)
		}
		if seen[agent.Source] {
			t.Errorf("two agents have the source %q", agent.Source)
		}
		seen[agent.Source] = true
	}
	if len(seen) == 0 {
		t.Error("no agent is registered")
	}
}

func TestDialectsAreWellFormed(t *testing.T) {
	seen := map[string]bool{}
	for _, agent := range registry.Agents() {
		for _, dialect := range agent.Dialects {
			if dialect.Name == "" {
				t.Errorf("a dialect of %s has no name", agent.Source)
			}
			if seen[dialect.Name] {
				t.Errorf("two dialects have the name %q", dialect.Name)
			}
			seen[dialect.Name] = true

			if registry.Agent(dialect.Source) == nil {
				t.Errorf("dialect %s has the source %q, which is not registered", dialect.Name, dialect.Source)
			}
			if dialect.Recognize == nil || dialect.NewSelector == nil || dialect.FrameID == nil || dialect.Read == nil {
				t.Errorf("dialect %s lacks one of Recognize, NewSelector, FrameID and Read", dialect.Name)
			}
		}
		if command := agent.Command; command != nil && !slices.Contains(agent.Dialects, command.Dialect) {
			t.Errorf("the output of %s is in a dialect that the agent does not list", agent.Source)
		}
	}
}

func TestRedactionPatternsCompileWithoutCapturingGroups(t *testing.T) {
	for _, agent := range registry.Agents() {
		for _, pattern := range slices.Concat(agent.Redaction.Phrases, agent.Redaction.Wording) {
			compiled, err := regexp.Compile(pattern)
			if err != nil {
				t.Errorf("%s: %v", agent.Source, err)
			} else if compiled.NumSubexp() > 0 {
				t.Errorf("%s: the pattern %#q has a capturing group", agent.Source, pattern)
			}
		}
	}
}

func TestNoMemberIsBothKeptAndWorded(t *testing.T) {
	var check func(path string, kept, worded wire.Fields)
	check = func(path string, kept, worded wire.Fields) {
		for name, inner := range worded {
			if inner == nil && kept.Has(name) && kept[name] == nil {
				t.Errorf("%s.%s is kept whole, so its wording does not matter", path, name)
			}
			check(path+"."+name, kept[name], inner)
		}
	}
	for _, agent := range registry.Agents() {
		check(string(agent.Source), wire.ParseFields(agent.Redaction.Kept), wire.ParseFields(agent.Redaction.Worded))
	}
}

// The log refers to sources and dialects by their names, and dialects are tried in the order of their sources.
func TestStoredNamesAndOrderStay(t *testing.T) {
	released := []tasklog.Source{"claude-code", "opencode", "lich", "exec"}
	if got := registry.Sources(); len(got) < len(released) || !slices.Equal(got[:len(released)], released) {
		t.Errorf("the sources are %q, and must begin with %q", got, released)
	}
	for name, source := range map[string]tasklog.Source{
		"claude-stream":     tasklog.SourceClaudeCode,
		"claude-transcript": tasklog.SourceClaudeCode,
		"claude-journal":    tasklog.SourceClaudeCode,
		"claude-snapshots":  tasklog.SourceClaudeCode,
		"opencode-v1":       tasklog.SourceOpencode,
		"opencode-v2":       tasklog.SourceOpencode,
		"exec":              tasklog.SourceExec,
		"open":              "",
	} {
		if dialect := registry.Dialect(name); dialect == nil || dialect.Source != source {
			t.Errorf("%s has no dialect named %q", source, name)
		}
	}
}

func TestUnknownNamesGiveNil(t *testing.T) {
	if agent := registry.Agent("unknown"); agent != nil {
		t.Errorf("got the agent %s", agent.Source)
	}
	if dialect := registry.Dialect("unknown"); dialect != nil {
		t.Errorf("got the dialect %s", dialect.Name)
	}
}

func TestRecognize(t *testing.T) {
	for _, test := range []struct{ frame, dialect, hint string }{
		{frame: `{"type":"system","subtype":"init","session_id":"s"}`, dialect: "claude-stream"},
		{frame: `{"type":"system","subtype":"task_started","task_id":"b1"}`, dialect: "claude-stream"},
		{frame: `{"type":"user","sessionId":"s"}`, dialect: "claude-transcript"},
		{frame: `{"type":"user","sessionId":"s","session_id":"s"}`, dialect: "claude-transcript"},
		{frame: `{"id":"evt_1","type":"session.created","data":{"sessionID":"ses_1"}}`, dialect: "opencode-v2"},
		{frame: `{"id":"evt_1","type":"session.created","properties":{"info":{"id":"ses_1"}}}`, dialect: "opencode-v1"},
		{frame: `{"payload":{"id":"evt_1","type":"session.created","properties":{"info":{"id":"ses_1"}}}}`, dialect: "opencode-v1"},
		{frame: `{"type":"tasklog.exec.started"}`, dialect: "exec"},
		{frame: `{"tasklog":1,"source":"etl","session":"s","type":"user","sessionId":"s"}`, dialect: "open"},
		{frame: `{"level":"info","source":"ci","session":"s","task":"t"}`, hint: `add "tasklog":1`},
		{frame: `{"tasklog":"spool","format":1}`},
		{frame: `{"type":"result","session_id":"s"}`, hint: "`claude --output-format json`"},
		{frame: `{"info":{"id":"ses_1"},"messages":[]}`, hint: "an export of an opencode session"},
		{frame: `{"level":"info"}`},
	} {
		dialect, hint := registry.Recognize(wire.Split([]byte(test.frame)))
		if dialect != registry.Dialect(test.dialect) {
			t.Errorf("%s: got the dialect %+v, want %q", test.frame, dialect, test.dialect)
		}
		if (hint == "") != (test.hint == "") || !strings.Contains(hint, test.hint) {
			t.Errorf("%s: got the hint %q, want one with %q", test.frame, hint, test.hint)
		}
	}
}

func TestControlNeedsAnAgentThatReadsRequests(t *testing.T) {
	for commandLine, want := range map[string]bool{
		"claude -p --input-format stream-json":   true,
		"claude -p --input-format=stream-json":   true,
		"claude -p --output-format stream-json":  false,
		"claude --input-format text stream-json": false,
		"claude --input-format":                  false,
		"":                                       false,
	} {
		if got := registry.Control(strings.Fields(commandLine)) != nil; got != want {
			t.Errorf("%q takes requests: got %t, want %t", commandLine, got, want)
		}
	}
}

func TestEventName(t *testing.T) {
	frame := func(dialect, data string) tasklog.Event {
		return tasklog.Event{Type: tasklog.EventFrame, Dialect: dialect, Data: []byte(data)}
	}
	for _, test := range []struct {
		event tasklog.Event
		want  string
	}{
		{frame("claude-stream", `{"type":"system","subtype":"task_started"}`), "task_started"},
		{frame("claude-stream", `{"type":"result","subtype":"success"}`), "result"},
		{frame("opencode-v2", `{"type":"shell.exited"}`), "shell.exited"},
		{frame("unknown", `{"type":"system","subtype":"init"}`), "system"},
		{frame("claude-stream", `not JSON`), string(tasklog.EventFrame)},
		{tasklog.Event{Type: tasklog.EventRunClosed, Data: []byte(`{"type":"other"}`)}, string(tasklog.EventRunClosed)},
	} {
		if got := registry.EventName(&test.event); got != test.want {
			t.Errorf("%s: got %q, want %q", test.event.Data, got, test.want)
		}
	}
}
