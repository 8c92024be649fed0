package main

import (
	"context"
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

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

// TestMain puts the command on the PATH of every test in this package.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tasklog": main})
}

// TestScripts runs the stories in testdata/script, each against a daemon of its own.
// $REPO is the root of the repository.
func TestScripts(t *testing.T) {
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Vars = append(env.Vars, append(homeVariables(home), "REPO="+repo, "TZ=UTC")...)
			env.Defer(func() { stopDaemons(env.WorkDir) })
			return os.Mkdir(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"frames": framesCmd, "exits": exitsCmd, "json": jsonCmd, "capture": captureCmd, "await": awaitCmd,
		},
	})
}

func homeVariables(home string) []string {
	return []string{
		"HOME=" + home, "TASKLOG_HOME=" + filepath.Join(home, "tasklog"),
		"CLAUDE_CONFIG_DIR=" + filepath.Join(home, "claude"), "CODEX_HOME=" + filepath.Join(home, "codex"),
	}
}

// stopDaemons stops the daemon of every store below a folder.
func stopDaemons(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Name() == "daemon.lock" {
			_, _ = daemon.Home(filepath.Dir(path)).Stop(context.Background())
		}
		return nil
	})
}

// frames SESSION SCRIPT OUT writes the frames for a file in the notation of package agenttest.
func framesCmd(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(agenttest.Frames(args[0], ts.ReadFile(args[1]))), 0o600))
}

// exits CODE COMMAND... runs a command that must end with that code.
func exitsCmd(ts *testscript.TestScript, _ bool, args []string) {
	err, code := ts.Exec(args[1], args[2:]...), 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func queryStdout(ts *testscript.TestScript, path string) string {
	text := ts.ReadFile("stdout")
	if !strings.HasPrefix(path, "..") && !json.Valid([]byte(text)) {
		ts.Fatalf("stdout is not JSON")
	}
	return gjson.Get(text, path+"|@ugly").String()
}

// json PATH WANT... checks values in the last command's output. Paths are those of gjson.
func jsonCmd(ts *testscript.TestScript, _ bool, args []string) {
	for ; len(args) >= 2; args = args[2:] {
		if got := queryStdout(ts, args[0]); got != args[1] {
			ts.Fatalf("%s is %s, want %s", args[0], got, args[1])
		}
	}
}

// capture NAME PATH sets a variable to a value in the last command's output.
func captureCmd(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], queryStdout(ts, args[1]))
}

// await PATTERN COMMAND... runs a command until its output matches.
func awaitCmd(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _ = ts.Exec(args[1], args[2:]...); pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", args)
		}
	}
}
