package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func serveOutput(t *testing.T, options ingest.Options) *testServer {
	return serve(t, logtest.New(t), Config{Output: &OutputConfig{Dir: t.TempDir(), Redact: options.RedactExcerpt}})
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOutput(t *testing.T) {
	t.Parallel()
	s := serveOutput(t, ingest.Options{Redact: []string{`ACME-\d+`}})
	const keyLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n"
	const key = "-----BEGIN PRIVATE KEY-----\n" + keyLine + keyLine + keyLine
	s.Import(agenttest.Frames("s1", fmt.Sprintf(`
		notification b1 status=failed output_file=%s
		notification b2 status=failed output_file=%s
		notification b3 status=failed output_file=%s
		notification b4 status=failed output_file=%s
		notification b5 status=failed`,
		writeFile(t, "b1.output", "one\nACME-\x1b[1m42\nthree"), writeFile(t, "b2.output", key), writeFile(t, "notes.txt", "mine"),
		filepath.Join(t.TempDir(), "b4.output"))))

	s.request("GET /v1/tasks/b1/output").expect(200, "text", "one\n[redacted]\nthree", "start", "0", "end", "21", "size", "21", "done", "true")
	s.request("GET /v1/tasks/b1/output?tail=1").expect(200, "text", "three", "start", "16")
	s.request("GET /v1/tasks/b1/output?tail=1&before=16").expect(200, "text", "[redacted]\n", "start", "4", "done", "false")
	s.request("GET /v1/tasks/b1/output?after=999&tail=1").expect(200, "text", "three")
	s.request("GET /v1/tasks/b1/output", "Last-Event-ID", "16").expect(200, "text", "three")
	// A secret is found even if the excerpt starts within it.
	s.request("GET /v1/tasks/b1/output?after=6").expect(200, "text", "[redacted]\nthree")
	s.request("GET /v1/tasks/b2/output?tail=1").expect(200, "text", "[redacted]\n")

	for path, status := range map[string]int{
		"b3/output": 422, "b4/output": 410, "b4/output?follow=true": 410, "b5/output": 422, "b6/output": 404,
		"b1/output?tail=0": 400, "b1/output?after=-2": 400, "b1/output?before=3&after=1": 400, "b1/output?before=3&follow=true": 400,
	} {
		s.request("GET /v1/tasks/" + path).expect(status)
	}
	serve(t, s.Log, Config{}).request("GET /v1/tasks/b1/output").expect(501)
	badPattern := &OutputConfig{Dir: t.TempDir(), Redact: ingest.Options{Redact: []string{"("}}.RedactExcerpt}
	serve(t, s.Log, Config{Output: badPattern}).request("GET /v1/tasks/b1/output").expect(500)
}

func TestOutputNeedsRedaction(t *testing.T) {
	if _, err := NewHandler(nil, Config{Token: token, Output: &OutputConfig{Dir: t.TempDir()}}); err == nil {
		t.Error("a config without Redact was accepted")
	}
}

func TestFollowingOutputEndsWhenTheTaskHasSettled(t *testing.T) {
	t.Parallel()
	s := serveOutput(t, ingest.Options{})
	path := writeFile(t, "b1.output", "one\ntw")
	started := `started b1
		{"type":"user","session_id":"s1","tool_use_result":{"backgroundTaskId":"b1"},` +
		`"message":{"content":[{"type":"tool_result","tool_use_id":"call-b1","content":"Output is being written to: ` + path + `"}]}}
	`
	s.ImportWith(agenttest.Frames("s1", started), ingest.Options{KeepOpen: true})

	response := s.open("GET /v1/tasks/b1/output?follow=true")
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	if first, _ := stream.ReadString('}'); !strings.Contains(first, "id: 4\nevent: output\n"+`data: {"text":"one\n","partial":"tw",`) {
		t.Errorf("the first event is %q", first)
	}
	if err := os.WriteFile(path, []byte("one\ntwo"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Import(agenttest.Frames("s1", started+"notification b1 status=completed"))
	rest, err := io.ReadAll(stream)
	if err != nil || !strings.Contains(string(rest), `"text":"two","start":4,"end":7`) || !strings.HasSuffix(string(rest), `"done":true}`+"\n\n") {
		t.Errorf("the rest is %q, %v", rest, err)
	}
}
