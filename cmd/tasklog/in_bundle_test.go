package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

func TestReadingABundleOutlivesAHangUpThatIsIgnored(t *testing.T) {
	a := newAccount(t)
	// The list is longer than a pipe holds, so the command is still writing it when the signal comes.
	var script strings.Builder
	for i := range 500 {
		fmt.Fprintf(&script, "started b%d\n", i)
	}
	a.save("frames.jsonl", agenttest.Frames("s", script.String()))
	a.output("ingest", filepath.Join(a.dir, "frames.jsonl"))
	a.output("export", "--all", "-o", filepath.Join(a.dir, "all.tasklog"))

	a.binary = "sh"
	reader := a.launch("-c", `trap '' HUP; exec tasklog ls all.tasklog --all --limit 0 --json`)
	if _, err := reader.lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := reader.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	if _, exit := reader.finish(); exit != (shell.Exit{}) {
		t.Errorf("ls ended with %v: %s", exit, &reader.errors)
	}
}
