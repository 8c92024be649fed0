package shell_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

// isolate keeps the processes that a test starts away from the user's files.
func isolate(t *testing.T) {
	for _, name := range []string{"HOME", "TASKLOG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"} {
		t.Setenv(name, t.TempDir())
	}
}

func TestQuote(t *testing.T) {
	isolate(t)
	for _, test := range []struct {
		argv []string
		want string
	}{
		{[]string{"go", "test", "./...", "-run=A,B", "me@host:50%+_"}, "go test ./... -run=A,B me@host:50%+_"},
		{[]string{"echo", ""}, "echo ''"},
		{[]string{"two words"}, "'two words'"},
		{[]string{"it's"}, `'it'\''s'`},
		{[]string{"$HOME", "*", "~", "a;b", `"`, `\`, "#"}, `'$HOME' '*' '~' 'a;b' '"' '\' '#'`},
		{[]string{"a\nb", "é"}, "'a\nb' 'é'"},
	} {
		line := shell.Quote(test.argv)
		if line != test.want {
			t.Errorf("Quote(%q) = %s, want %s", test.argv, line, test.want)
			continue
		}
		output, err := shell.Command([]string{"sh", "-c", `printf '%s\0' ` + line}).Output()
		words := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
		if err != nil || !slices.Equal(words, test.argv) {
			t.Errorf("sh split %s into %q, with the error %v", line, words, err)
		}
	}
}

func TestExitOf(t *testing.T) {
	isolate(t)
	for _, test := range []struct {
		script     string
		want       shell.Exit
		signalName string
	}{
		{"exit 0", shell.Exit{}, ""},
		{"exit 3", shell.Exit{Code: 3}, ""},
		{"exit 143", shell.Exit{Code: 143}, ""},
		{"kill -TERM $$", shell.Exit{Code: 143, Signal: syscall.SIGTERM}, "SIGTERM"},
		{"kill -KILL $$", shell.Exit{Code: 137, Signal: syscall.SIGKILL}, "SIGKILL"},
	} {
		cmd := shell.Command([]string{"sh", "-c", test.script})
		if err := cmd.Run(); cmd.ProcessState == nil {
			t.Fatal(err)
		}
		got := shell.ExitOf(cmd.ProcessState)
		if got != test.want || got.SignalName() != test.signalName {
			t.Errorf("%s: got %+v (%q), want %+v (%q)", test.script, got, got.SignalName(), test.want, test.signalName)
		}
	}
}

func TestStartFailure(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	notExecutable := filepath.Join(dir, "data")
	if err := os.WriteFile(notExecutable, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name, program string
		want          int
	}{
		{"a name that is not on the PATH", "missing", 127},
		{"a path that does not exist", filepath.Join(dir, "missing"), 127},
		{"a file that is not executable", notExecutable, 126},
		{"a folder", dir, 126},
	} {
		err := shell.Command([]string{test.program}).Run()
		if err == nil {
			t.Fatalf("%s was started", test.name)
		}
		if got := shell.StartFailure(err); got != (shell.Exit{Code: test.want}) {
			t.Errorf("%s: got %+v for %v, want the code %d", test.name, got, err, test.want)
		}
	}
}
