package httpapi

import (
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestSourcesAreThoseOfTheLog(t *testing.T) {
	s := serve(t, logtest.New(t), Config{})
	s.request("GET /v1/sources").expect(200, "sources", "[]", "total", "0")
	s.OpenAs("etl", agenttest.Frames("s1", "inventory b1 b2"))
	s.OpenAs("cron", agenttest.Frames("s2", "inventory b1"))

	s.request("GET /v1/sources?limit=1").expect(200, "sources", `[{"name":"etl","tasks":2,"runs":1}]`, "total", "2")
	s.request("GET /v1/sources?prefix=c").expect(200, "sources.#.name", `["cron"]`)
	const present = `it has the sources "etl", "cron"`
	for _, route := range []string{"GET /v1/tasks", "GET /v1/runs"} {
		s.request(route+"?source=cron").expect(200, "total", "1", "note", "")
		s.request(route+"?source=exec").expect(200, "total", "0", "note", `the log has nothing from the source "exec" yet; `+present)
		s.request(route+"?source=cron,elt").expect(400, "detail", `the log has nothing from the source "elt"; `+present)
	}

	s.request("GET /v1/watch?source=ETL").expect(400)
	stream := s.open("GET /v1/watch?source=deploy")
	defer stream.Body.Close()
	var note string
	w := watcher{t: t}
	w.read(stream.Body, func(change tasklog.Change) bool {
		if change.Type == tasklog.ChangeSynced {
			note = change.Note
			s.OpenAs("deploy", agenttest.Frames("s3", "inventory b1"))
		}
		return change.Task != nil
	})
	if note != `the log has nothing from the source "deploy" yet; `+present || len(w.tasks) != 1 {
		t.Errorf("the watch had the note %q, and then %d tasks", note, len(w.tasks))
	}
}
