package decode_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
)

// refusal returns the message with which an input is refused.
func refusal(t *testing.T, lines ...string) string {
	t.Helper()
	steps, tally := decodeAll(t, lines...)
	err := tally.NoFrames()
	if len(steps) > 0 || !errors.Is(err, decode.ErrNoFrames) {
		t.Fatalf("%q gives %d steps and %v, want none and a refusal", lines, len(steps), err)
	}
	return err.Error()
}

func TestNoFramesSaysWhatTheInputHeld(t *testing.T) {
	const actionSummary = `{"type":"system","subtype":"init","message":"Claude Code initialized","model":"opus"}`
	for _, c := range []struct {
		input, want string
		// lacksFlag is true if the cause may be that the agent was not asked for its stream.
		lacksFlag bool
	}{
		{"hello\nworld", `saw 2 text lines (the first starts "hello")`, true},
		{`{"type":"result","session_id":"s"}`, "this is what `claude --output-format json` prints", true},
		{"", "the input is empty", false},
		{"\x1f\x00\x08", "saw NUL bytes", false},
		{"\x1f\x8b\x08\x00", "saw gzip data; ingest a file whose name ends in .gz", false},
		{"\x28\xb5\x2f\xfd\x04", "saw zstd data", false},
		{"PK\x03\x04\x14", "saw a zip archive; unpack it", false},
		{`{"a":1,"b":2}` + "\nhello", `saw 1 JSON object (the first has the keys "a", "b") and 1 text line`, false},
		{`{"type":"system",`, "saw 1 unusable frame (line 1 is not valid JSON", false},
		{actionsLog(t, "Running Claude Code", actionSummary, "Done"), "`show_full_output`", false},
		{`10:00:00 ***"type":"system","subtype":"init"***`, "braces masked as ***", false},
		{"app | {\napp |   \"type\": \"system\",\napp | }", "remove the prefix from each line", false},
		{`SystemMessage(subtype='init', data={'type': 'system', 'session_id': 's'})`, "print `json.dumps(message.data)`", false},
		{`INFO TaskStartedMessage(subtype='task_started', data={'prompt': '{"a":1}'})`, "print `json.dumps(message.data)`", false},
		{`{"subtype":"init","data":` + initFrame + `}`, "the Python Agent SDK's messages", false},
		{"{\n  type: 'system',\n  subtype: 'init'\n}", "print `JSON.stringify(message)`", false},
	} {
		got := refusal(t, c.input)
		if !strings.Contains(got, c.want) || strings.Contains(got, "stream-json") != c.lacksFlag {
			t.Errorf("%q gives %q, want %q (with the flag: %t)", c.input, got, c.want, c.lacksFlag)
		}
	}
	if _, tally := decodeAll(t, "hello", initFrame); tally.NoFrames() != nil {
		t.Errorf("an input with a run gives %v", tally.NoFrames())
	}
}

func TestTheCommandForAnEnvelopeGetsTheFramesOut(t *testing.T) {
	task := started("s", "b1")
	want, _ := decodeAll(t, initFrame, task)
	// each returns a line for each frame, which stands in the template as FRAME or, in a string, as TEXT.
	each := func(template string) string {
		var lines []string
		for _, frame := range []string{initFrame, task} {
			lines = append(lines, strings.NewReplacer("FRAME", frame, "TEXT", strconv.Quote(frame)).Replace(template))
		}
		return strings.Join(lines, "\n")
	}
	for name, c := range map[string]struct{ input, path string }{
		"a member":          {each(`{"ts":1,"event":FRAME}`) + "\n" + `{"ts":2}`, ".event"},
		"a deeper member":   {`{"params":"ping"}` + "\n" + each(`{"method":"m","params":{"message":FRAME}}`), ".params.message"},
		"a string":          {each(`{"dir":"out","line":TEXT}`), ".line"},
		"lines in a string": {`{"stdout":` + strconv.Quote("hello\n"+each("FRAME")) + `}`, ".stdout"},
		"parts of lines": {`{"log":` + strconv.Quote(initFrame+"\n") + "}\n" + `{"log":` + strconv.Quote(task[:20]) + "}\n" +
			`{"log":` + strconv.Quote(task[20:]+"\n") + "}", ".log"},
		"an array":             {`{"runs":[{"messages":[1,` + initFrame + "," + task + `]}]}`, ".runs[].messages[]"},
		"an outer array":       {"[\n" + strings.Replace(each(`{"m":FRAME}`), "\n", ",\n", 1) + "\n]", ".m"},
		"indented":             {each("{\n  \"m\": FRAME\n}"), ".m"},
		"among text":           {"starting\n" + each(`{"m":FRAME}`), ".m"},
		"behind a prefix":      {each(`data: {"m":FRAME}`), ".m"},
		"an awkward name":      {each(`{"it's $(a) \\(b)":FRAME}`), `."it's $(a) \\(b)"`},
		"like a transcript":    {`{"type":"start","sessionId":"x"}` + "\n" + each(`{"type":"sdk","sessionId":"x","message":FRAME}`), ".message"},
		"Python's dataclasses": {each(`{"subtype":"init","data":FRAME}`) + "\n" + `{"content":[],"model":"opus"}`, ".data"},
	} {
		t.Run(name, func(t *testing.T) {
			message := refusal(t, c.input)
			command := regexp.MustCompile("`(jq .*) \\| tasklog ingest -`$").FindStringSubmatch(message)
			if command == nil || !strings.Contains(message, "at "+c.path+";") || strings.Contains(message, "stream-json") {
				t.Fatalf("got %q, want a command for %s", message, c.path)
			}
			got, _ := decodeAll(t, runJQ(t, command[1], c.input))
			if diff := cmp.Diff(want.ids(), got.ids()); diff != "" {
				t.Errorf("%s gives other steps (-want +got):\n%s", command[1], diff)
			}
		})
	}
}

// runJQ returns the output of a command line that reads the input from FILE.
func runJQ(t *testing.T, command, input string) string {
	t.Helper()
	if _, err := exec.LookPath("jq"); err != nil && os.Getenv("CI") == "" {
		t.Skip("jq is not installed")
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", command)
	shell.Dir = t.TempDir()
	check(t, os.WriteFile(filepath.Join(shell.Dir, "FILE"), []byte(input), 0o600))
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, output)
	}
	return string(output)
}

func TestATranscriptThatQuotesAFrameIsNoEnvelope(t *testing.T) {
	_, tally := decodeAll(t, `{"type":"user","sessionId":"s","message":{"content":`+strconv.Quote(initFrame)+`}}`)
	if err := tally.NoFrames(); err != nil {
		t.Error(err)
	}
}
