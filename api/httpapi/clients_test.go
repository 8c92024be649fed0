package httpapi

import (
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

const threeEndings = `started b1 is_backgrounded=true
started b2 is_backgrounded=true
started b3 is_backgrounded=true
notification b2 status=failed
notification b1 status=completed
notification b3 status=failed`

func TestEndingsComeOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s := serve(t, logtest.New(t), Config{})
	s.Import(agenttest.Frames("s1", threeEndings))
	first := s.request("GET /v1/endings?limit=2").expect(200, "endings.#.task.task_id", `["b2","b1"]`, "more", "true")
	rest := s.request("GET /v1/endings?after="+first.get("next")).expect(200, "endings.#.task.task_id", `["b3"]`, "more", "false")
	s.request("GET /v1/endings?after="+rest.get("next")).expect(200, "endings", "[]", "next", rest.get("next"))
	s.request("GET /v1/endings?status=failed,stopped").expect(200, "endings.#.task.task_id", `["b2","b3"]`)
	for _, query := range []string{"after=x", "after=3-1", "after=3x", "label=a=1&label=a=2"} {
		s.request("GET /v1/endings?" + query).expect(400)
	}
}

func TestTheReadTokenOnlyReads(t *testing.T) {
	t.Parallel()
	s := serve(t, logtest.New(t), Config{ReadToken: "look"})
	s.Import(agenttest.Frames("s1", "inventory b1"))
	for line, status := range map[string]int{
		"GET /v1/tasks/b1":        200,
		"GET /metrics":            200,
		"POST /v1/tasks/b1/stop":  403,
		"POST /v1/frames {}":      403,
		"GET /v1/stats":           200,
		"GET /v1/tasks/b1/output": 403,
		"POST /login":             403,
	} {
		s.request(line, "Authorization", "Bearer look").expect(status)
	}
	s.request("GET /v1/tasks", "Authorization", "Bearer ").expect(401)
	if _, err := NewHandler(s.JS, Config{Token: "same", ReadToken: "same"}); err == nil {
		t.Error("one secret was accepted as both tokens")
	}
}

func TestTheDocumentListsTheValuesOfWords(t *testing.T) {
	t.Parallel()
	serve(t, logtest.NewBare(t), Config{}).request("GET /openapi.json").expect(200,
		"components.schemas.Task.properties.status.enum.#", "8",
		"components.schemas.Task.properties.kind.enum.0", "shell",
		"components.schemas.Task.properties.end_cause.enum.#", "5",
		"components.schemas.Task.properties.source.enum", "",
		"components.schemas.TaskEnding.properties.cause.enum.0", "reported",
		"components.schemas.Change.properties.type.enum", `["task","removed","reset","synced"]`,
		`paths./v1/tasks.get.parameters.#(name=="kind").schema.items.enum.#`, "5",
		`paths./v1/runs.get.parameters.#(name=="status").schema.items.enum`, `["open","closed","lost"]`,
	)
}

func TestMetricsCountWhatNeedsAttention(t *testing.T) {
	t.Parallel()
	s := serve(t, logtest.New(t), Config{StalledAfter: time.Hour, Warnings: func() []string { return []string{"local"} }})
	s.Import(agenttest.Frames("s1", threeEndings))
	s.OpenStoppable(agenttest.Frames("s2", "started a1 is_backgrounded=true timestamp=2026-01-01T00:00:00Z"))
	s.Import(`{"tasklog":1,"source":"etl","session":"s3","task":"t","status":"completed","spent":{"input":7,"output":2}}`)
	s.Tasks()
	metrics := s.request("GET /metrics").body
	for _, want := range []string{
		`tasklog_endings{source="claude-code",status="failed"} 2`,
		`tasklog_endings{source="claude-code",status="stopped"} 0`,
		`tasklog_endings{source="etl",status="completed"} 1`,
		`tasklog_spent_tokens{source="etl",type="input"} 7`,
		"tasklog_stalled_tasks 1", "tasklog_waiting_tasks 0", "tasklog_lost_runs 0", "tasklog_gaps 0", "tasklog_warnings 1",
	} {
		if !strings.Contains(metrics, "\n"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
