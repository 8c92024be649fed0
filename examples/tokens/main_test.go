package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

func TestItGoesOnFromItsSavedPlace(t *testing.T) {
	recording, err := os.ReadFile("../release-workflow.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	state := filepath.Join(t.TempDir(), "tokens.json")
	prints := func(log *logtest.Log, want string) {
		t.Helper()
		var out strings.Builder
		err := run(t.Context(), log.URL(), state, &out)
		if got := strings.Join(strings.Fields(out.String()), " "); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	workflow := func(session string, tokens int) string {
		return agenttest.Frames(session, fmt.Sprintf("started w1\nagent w1 index=1 state=done model=small tokens=%d\nnotification w1 status=completed", tokens))
	}

	log := logtest.New(t)
	log.Import(string(recording))
	prints(log, `5005 "claude-opus-5-5" Sessions folded in this run: 1`)
	prints(log, `5005 "claude-opus-5-5" Sessions folded in this run: 0`)
	added := log.Import(workflow("second", 7))
	prints(log, `5005 "claude-opus-5-5" 7 "small" Sessions folded in this run: 1`)

	log.Import(workflow("third", 2))
	prints(log, `5005 "claude-opus-5-5" 9 "small" Sessions folded in this run: 1`)
	second, err := log.Client.Run(t.Context(), added.Runs[0])
	if err != nil {
		t.Fatal(err)
	}
	if _, err := prune.Prune(t.Context(), eventlog.Open(log.JS), []tasklog.Run{second}, func(int) {}); err != nil {
		t.Fatal(err)
	}
	prints(log, `5005 "claude-opus-5-5" 2 "small" Sessions folded in this run: 1`)

	other := logtest.New(t)
	other.Import(workflow("elsewhere", 3))
	prints(other, `3 "small" Sessions folded in this run: 1`)
}
