package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

// TestScripts runs the scripts in testdata/script, each against a daemon of its own.
func TestScripts(t *testing.T) {
	params := scriptParams(t)
	params.Dir = "testdata/script"
	testscript.Run(t, params)
}

// scriptParams returns the commands and the environment of a script, with some more variables.
// In a script, $REPO is the root of the repository.
func scriptParams(t *testing.T, variables ...string) testscript.Params {
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Vars = append(env.Vars, homeVariables(home)...)
			env.Vars = append(env.Vars, "REPO="+repo, "TZ=UTC")
			env.Vars = append(env.Vars, variables...)
			env.Defer(func() { stopDaemons(env.WorkDir) })
			return os.Mkdir(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"frames":  framesCmd,
			"exits":   exitsCmd,
			"json":    jsonCmd,
			"capture": captureCmd,
			"await":   awaitCmd,
		},
	}
}

// framesCmd implements `frames SESSION SCRIPT OUT`. It reads the file SCRIPT, in the notation of package
// agenttest, and writes its frames to the file OUT.
func framesCmd(ts *testscript.TestScript, _ bool, args []string) {
	text := agenttest.Frames(args[0], ts.ReadFile(args[1]))
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(text), 0o600))
}

// exitsCmd implements `exits CODE COMMAND...`, which runs a command that must end with that code.
func exitsCmd(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// queryStdout returns the value at a gjson path in the last command's output. A path that starts with ".."
// reads the output as JSON lines.
func queryStdout(ts *testscript.TestScript, path string) string {
	text := ts.ReadFile("stdout")
	if !strings.HasPrefix(path, "..") && !json.Valid([]byte(text)) {
		ts.Fatalf("stdout is not JSON")
	}
	return gjson.Get(text, path+"|@ugly").String()
}

// jsonCmd implements `json PATH WANT [PATH WANT]...`, which checks values in the last command's output.
func jsonCmd(ts *testscript.TestScript, _ bool, args []string) {
	for ; len(args) >= 2; args = args[2:] {
		if got := queryStdout(ts, args[0]); got != args[1] {
			ts.Fatalf("%s is %s, want %s", args[0], got, args[1])
		}
	}
}

// captureCmd implements `capture NAME PATH`, which sets a variable to a value in the last command's output.
func captureCmd(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], queryStdout(ts, args[1]))
}

// awaitCmd implements `await PATTERN COMMAND...`, which repeats a command until its output matches.
func awaitCmd(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	deadline := time.Now().Add(time.Minute)
	for {
		_ = ts.Exec(args[1], args[2:]...) // the command may fail until the condition holds
		if pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", args)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
