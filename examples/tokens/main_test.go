package main

import (
	"os"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestTokensByModel(t *testing.T) {
	recording, err := os.ReadFile("../release-workflow.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	log := logtest.New(t)
	log.Import(string(recording))
	var out strings.Builder
	if err := run(t.Context(), log.URL(), &out); err != nil || strings.TrimSpace(out.String()) != `5005  "claude-opus-5-5"` {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
