package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// TestSources runs a script against an external log. The script has one more command,
// `record SOURCE SESSION SCRIPT`, which is like `frames` but records an open run from any source.
func TestSources(t *testing.T) {
	log := logtest.New(t)
	params := scriptParams(t, "TASKLOG_URL="+log.URL())
	params.Files = []string{"testdata/sources.txtar"}
	params.Cmds["record"] = func(ts *testscript.TestScript, _ bool, args []string) {
		log.OpenAs(tasklog.Source(args[0]), agenttest.Frames(args[1], ts.ReadFile(args[2])))
	}
	testscript.Run(t, params)
}
