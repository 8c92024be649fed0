package redact_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/ingest/internal/redact"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/codex"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// canary is the text that must not be stored.
const canary = "CANARY"

// omit returns a frame as `--omit-content` stores it.
func omit(t *testing.T, dialect string, frame []byte) []byte {
	t.Helper()
	r, err := redact.New(redact.Config{OmitContent: true})
	if err != nil {
		t.Fatal(err)
	}
	out, changed := r.Frame(registry.Dialect(dialect), frame)
	if !json.Valid(out) || changed == (string(out) == string(frame)) {
		t.Fatalf("%s became %s, changed %v", frame, out, changed)
	}
	return out
}

// storedFrames returns the frames that the recordings in testdata give without `--omit-content`, and full ones
// of the sources that have no recording. Every dialect has some.
func storedFrames(t *testing.T) []tasklog.Event {
	log := logtest.New(t)
	var paths []string
	for _, pattern := range []string{"claude", "opencode", "codex", "claude-disk/*/config", "claude-disk/*/*.jsonl"} {
		matches, _ := filepath.Glob("../../../testdata/" + pattern)
		paths = append(paths, matches...)
	}
	recorder := ingest.NewRecorder(ingest.Config{JetStream: log.JS})
	if report, err := recorder.Import(t.Context(), ingest.ImportConfig{Paths: paths}); report.Stored == 0 {
		t.Fatal(err)
	}
	all := constructedFrames()
	for event, err := range log.Client.Replay(t.Context(), api.ReplayOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if event.Type == tasklog.EventFrame {
			all = append(all, event)
		}
	}

	counts := map[string]int{}
	for _, event := range all {
		counts[event.Dialect]++
	}
	for _, agent := range registry.Agents() {
		for _, dialect := range agent.Dialects {
			if counts[dialect.Name] == 0 {
				t.Errorf("no recording has a frame of %s", dialect.Name)
			}
		}
	}
	return all
}

func constructedFrames() (all []tasklog.Event) {
	for _, frameType := range []string{exec.Started, exec.Backgrounded, exec.Ended} {
		frame := exec.Frame{
			Type: frameType, Session: "s", Task: "x", At: time.Unix(1_800_000_000, 0), Title: "Build", Command: "make",
			OutputFile: "/x.output", PID: 1, Timeout: "1s", ExitCode: new(2), Signal: "SIGTERM", StoppedBy: exec.ByTimeout,
			Output: canary, Answer: canary, OutputLoss: "the disk was full",
		}
		all = append(all, tasklog.Event{Dialect: exec.Dialect.Name, Task: "x", Data: codec.MustMarshal(frame)})
	}
	at := time.Unix(1_800_000_000, 0)
	agent := tasklog.Agent{
		Index: 1, Phase: 1, Label: "eu", Model: "m", State: tasklog.AgentFailed, QueuedAt: at, StartedAt: at, LastTool: "curl",
		PromptPreview: canary, ResultPreview: canary, Error: "it broke",
	}
	openFrame := ingest.Frame{
		ID: "e1", Source: "etl", Session: "s", Time: at, Task: "x", Status: tasklog.StatusFailed, Title: "Load", Kind: tasklog.KindWorkflow,
		Parent: "p", Activity: "Copying", Command: "make", Model: "m", Summary: canary, Error: "it broke", ExitCode: new(2),
		Usage: tasklog.Usage{Tokens: new(int64(1))}, Live: []string{"y"}, LostAfterMS: 1000, Close: true,
		Workflow: &tasklog.Workflow{Name: "w", Phases: []tasklog.Phase{{Index: 1, Title: "Extract"}}, Agents: []tasklog.Agent{agent}},
	}
	all = append(all, tasklog.Event{Dialect: "open", Task: "x", Data: codec.MustMarshal(openFrame)})
	message := lich.Message{
		Kind: lich.KindInline, Status: "stopped", Name: "w", Label: "Fix", Ticket: "0000000a", Branch: "fix", Checkout: "/w",
		Report: canary, Error: "it broke", Request: canary, StoppedBy: "user",
	}
	row := `{"type":"user","sessionId":"s","lich":` + message.JSON() + `}`
	return append(all, tasklog.Event{Dialect: "claude-transcript", Task: "w", Data: []byte(row)})
}

// unknownMembers is what a later version of an agent might add to any object. It has names that look like ids, and
// names and wording that are kept elsewhere.
var unknownMembers = strings.ReplaceAll(`"future":"@","future_id":"@","futureIds":["@",["@"],{"id":"@"}],`+
	`"futureText":"Agent \"@\" finished <output-file>@</output-file> <status>@</status>",`+
	`"futureMap":{"@":1,"type":"@","description":"@","error":{"message":"@"},"input":{"command":"@"}}`, "@", canary)

// plant returns a value as JSON text, with unknownMembers in each of its objects.
func plant(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			parts = append(parts, fmt.Sprintf("%q:%s", name, plant(member)))
		}
		return "{" + strings.Join(append(parts, unknownMembers), ",") + "}"
	case []any:
		for _, element := range value {
			parts = append(parts, plant(element))
		}
		return "[" + strings.Join(parts, ",") + "]"
	default:
		return string(codec.MustMarshal(value))
	}
}

func TestOmitContentOnEveryRecordedFrame(t *testing.T) {
	// These are the facts that may be content. All others must be the same with and without it.
	ignoreContent := cmp.Options{
		cmpopts.IgnoreFields(source.Update{}, "Summary", "Report", "Prompt"),
		cmpopts.IgnoreFields(tasklog.Agent{}, "PromptPreview", "ResultPreview"),
	}
	for _, event := range storedFrames(t) {
		var value any
		if err := json.Unmarshal(event.Data, &value); err != nil {
			t.Fatal(err)
		}
		omitted := omit(t, event.Dialect, []byte(plant(value)))
		if strings.Contains(string(omitted), canary) {
			t.Fatalf("a frame of %s keeps text that nobody named: %s", event.Dialect, omitted)
		}

		read := registry.Dialect(event.Dialect).Read
		want := read(source.Memo{}, event.Task, wire.Split(event.Data))
		got := read(source.Memo{}, event.Task, wire.Split(omitted))
		for i := range min(len(want.Updates), len(got.Updates)) {
			if event.Dialect == codex.Rollout.Name && wire.Split(event.Data).Has("prompt") {
				got.Updates[i].Title = want.Updates[i].Title // That title is the prompt's first line.
			}
			// An error that is no member of its own is part of the text of a notification, and goes with that.
			if !strings.Contains(string(event.Data), wire.Quote(want.Updates[i].Error)) && want.Updates[i].Error != "" {
				got.Updates[i].Error = want.Updates[i].Error
			}
		}
		if diff := cmp.Diff(want, got, ignoreContent); diff != "" {
			t.Errorf("the Redaction of %s lacks a member that Read needs in %s (-whole +omitted):\n%s", event.Dialect, event.Data, diff)
		}
	}
}

func TestOmitContentGoesByAgentAndPlace(t *testing.T) {
	for _, c := range []struct{ name, dialect, frame, want string }{
		{"nothing to leave out", "exec", `{"title":"a","n":1,"b":null,"c":"","d":{},"e":[]}`, `{"title":"a","n":1,"b":null,"c":"","d":{},"e":[]}`},
		{"another agent's names", "exec", `{"description":"a","data":{"name":"a"}}`, `{"description":"@","data":{}}`},
		{"exec's names in Claude Code's frame", "claude-stream", `{"title":"a","command":"a"}`, `{"title":"@","command":"@"}`},
		{"a name at another place", "claude-stream", `{"patch":{"error":"a","cwd":"a"}}`, `{"patch":{"error":"a","cwd":"@"}}`},
		{"an object in place of text", "claude-stream", `{"error":{"a":"b"},"status":["a",{"a":"b"},["a"]]}`, `{"error":{},"status":["a",{},[]]}`},
		{"text in place of an object", "claude-stream", `{"patch":"a","tasks":["a",{"task_id":"b"}]}`, `{"patch":"@","tasks":["@",{"task_id":"b"}]}`},
		{"figures", "claude-stream", `{"usage":{"tool_uses":1,"a":"b"},"result":{"salary":1}}`, `{"usage":{"tool_uses":1,"a":"@"},"result":{}}`},
		{"a repeated name", "claude-stream", `{"prompt":"a","prompt":"b"}`, `{"prompt":"@","prompt":"@"}`},
		{"wording", "claude-stream", `{"summary":"Agent \"a\" failed: b"}`, `{"summary":"Agent \"a\" failed: @"}`},
		{"another agent's wording", "claude-stream", `{"summary":"<shell a\">\nb"}`, `{"summary":"@"}`},
	} {
		want := strings.ReplaceAll(c.want, "@", redact.Omitted)
		if got := omit(t, c.dialect, []byte(c.frame)); string(got) != want {
			t.Errorf("%s: got %s, want %s", c.name, got, want)
		}
	}
}

func TestOmitContentKeepsTheOpening(t *testing.T) {
	const opening = `{"source":"exec","input":"make","host":"h","folder":"/w","commit":"3f78"}`
	if got := omit(t, "", []byte(opening)); string(got) != opening {
		t.Errorf("got %s", got)
	}
}
