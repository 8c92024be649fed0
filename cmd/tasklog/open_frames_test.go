package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// userShell runs command lines in a folder of its own, with its own daemon.
type userShell struct {
	t   *testing.T
	dir string
}

func newUserShell(t *testing.T) userShell {
	dir := t.TempDir()
	t.Cleanup(func() { stopDaemons(dir) })
	return userShell{t: t, dir: dir}
}

// run returns what a command line prints, and fails the test unless it ends with the exit code.
func (s userShell) run(code int, line string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "sh", "-c", line)
	cmd.Dir = s.dir
	cmd.Env = append(homeVariables(s.dir), "PATH="+os.Getenv("PATH"))
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("%s\nexited with %d, want %d:\n%s", line, got, code, output)
	}
	return string(output)
}

// expect checks the value at a gjson path in what a command line prints.
func (s userShell) expect(line, path, want string) {
	s.t.Helper()
	output := s.run(0, line)
	if got := gjson.Get(output, path+"|@ugly").String(); got != want {
		s.t.Errorf("%s\n%s is %s, want %s, in\n%s", line, path, got, want, output)
	}
}

// saveExample writes the guide's code block in a language to a file.
func (s userShell) saveExample(language, name string) {
	s.t.Helper()
	guide, err := os.ReadFile("../../docs/guides/your-own-tasks.md")
	if err != nil {
		s.t.Fatal(err)
	}
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(guide)
	if err := os.WriteFile(filepath.Join(s.dir, name), block[1], 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// needProgram skips a test if a program is missing, except in CI.
func needProgram(t *testing.T, name string) {
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
}

func TestTheGuidesShellExample(t *testing.T) {
	t.Parallel()
	sh := newUserShell(t)
	sh.saveExample("sh", "backup.sh")
	sh.run(exitCheckFailed, "tasklog run --check -- sh backup.sh")
	sh.run(0, "mkdir notes && tasklog run --check -- sh backup.sh")
	sh.expect("tasklog stats --json", "total.tasks", "2")
}

func TestTheGuidesPythonExample(t *testing.T) {
	t.Parallel()
	needProgram(t, "python3")
	sh := newUserShell(t)
	sh.saveExample("python", "load.py")
	sh.run(0, `eval "$(tasklog env)" && python3 load.py && tasklog check`)
	sh.expect("tasklog show load --json", "[source,status,workflow.phases.0.state,workflow.agents.#.label]", `["etl","completed","done",["eu","us"]]`)
}

// curlFrame posts a frame to the daemon, and prints the reply.
const curlFrame = `eval "$(tasklog env)" && curl -s -H "Authorization: Bearer $TASKLOG_TOKEN" "$TASKLOG_HTTP/v1/frames" ` +
	`-d '{"tasklog":1,"source":"etl","session":"s","task":"t","status":"failed","title":"password=hunter22 ACME-1","summary":"all of it"}'`

func TestADaemonOnDemandRedactsPosts(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	sh := newUserShell(t)
	sh.run(0, "TASKLOG_REDACT='(' tasklog ls")
	sh.expect(curlFrame, "status", "500")

	sh.run(0, "tasklog down && TASKLOG_NO_REDACT=1 TASKLOG_OMIT_CONTENT=1 TASKLOG_REDACT=ACME tasklog ls")
	sh.expect(curlFrame, "runs.#", "1")
	sh.expect("tasklog show t --json", "[title,summary]", `["password=[redacted] [redacted]-1","[omitted]"]`)

	if output := sh.run(exitUsage, "tasklog serve --redact '('"); !strings.Contains(output, "pattern 1") {
		t.Errorf("serve says %s", output)
	}
}

func TestAPrunedRunTakesNoPosts(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	sh := newUserShell(t)
	run := gjson.Get(sh.run(0, curlFrame), "runs.0").String()
	sh.run(0, "tasklog prune --include-open --yes "+run)
	sh.expect(curlFrame, "status", "410")
}
