package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestAServiceKeepsASnapshotOfEachExternalLog(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	for _, title := range []string{"first-log", "second-log"} {
		log := logtest.NewBare(t)
		_, interrupt := startPrinting(t, []string{"TASKLOG_URL=" + log.URL(), "TASKLOG_HOME=" + home}, "projector is active", "serve")
		log.Import(agenttest.Frames("s", "started b1 description="+title))
		log.Tasks()
		if err := interrupt(); err != nil {
			t.Fatal(err)
		}
	}

	snapshots, _ := filepath.Glob(filepath.Join(home, "index-*.snapshot"))
	if len(snapshots) != 2 {
		t.Fatalf("the snapshots are %v", snapshots)
	}
	for _, path := range snapshots {
		data, err := os.ReadFile(path)
		if err != nil || strings.Contains(string(data), "first-log") == strings.Contains(string(data), "second-log") {
			t.Errorf("%s must have the task of one log: %v", path, err)
		}
	}
}
