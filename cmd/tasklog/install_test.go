package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// addProgram puts a shell script on the account's PATH, ahead of any real program of that name.
func (a *account) addProgram(name, script string) {
	a.t.Helper()
	path := filepath.Join(a.dir, "bin", name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path+".txt", []byte("#!/bin/sh\n"+script+"\n"), 0o600); err != nil {
		a.t.Fatal(err)
	}
	// Another test's child could inherit this process's descriptor of the file, and make it busy.
	if err := exec.Command("install", "-m", "700", path+".txt", path).Run(); err != nil {
		a.t.Fatal(err)
	}
}

// addFailure adds the rollout of a Codex session in which a subagent with a prompt failed at a time.
func (a *account) addFailure(number int, prompt string, at time.Time) {
	a.t.Helper()
	thread := fmt.Sprintf("01a2b189-0000-7000-8000-%012d", number)
	second := int(at.Sub(agenttest.FirstRowTime).Seconds()) + 1
	text := agenttest.Frames(fmt.Sprint("s", number), fmt.Sprintf(`
		codex session_meta id=%[1]s parent=s%[2]d at=%[3]d
		codex task_started turn_id=t at=%[3]d
		codex user_message message=%[4]q at=%[3]d
		codex task_complete turn_id=t error.message=%[4]q at=%[3]d`, thread, number, second, prompt))
	_ = os.MkdirAll(filepath.Join(a.dir, "codex/sessions/2026/01/01"), 0o700)
	a.save("codex/sessions/2026/01/01/rollout-2026-01-01T09-00-00-"+thread+".jsonl", text)
}

func (a *account) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(a.dir, name)) // A test may be waiting for the file.
	return string(text)
}

func (a *account) editSettings(old, replacement string) {
	a.t.Helper()
	text := a.read("tasklog/config.toml")
	if !strings.Contains(text, old) {
		a.t.Fatalf("the settings lack %q:\n%s", old, text)
	}
	a.save("tasklog/config.toml", strings.Replace(text, old, replacement, 1))
}

// awaitTitles waits until the tasks in the log have exactly these titles.
func (a *account) awaitTitles(want ...string) {
	a.t.Helper()
	logtest.Until(a.t, fmt.Sprintf("the tasks are %q", want), func() bool {
		var titles []string
		for _, task := range printed[[]tasklog.Task](a, "ls") {
			titles = append(titles, task.Title)
		}
		slices.Sort(titles)
		return slices.Equal(titles, want)
	})
}

func (a *account) expectOutput(args []string, phrases ...string) {
	a.t.Helper()
	output := string(a.output(args...))
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			a.t.Errorf("tasklog %s lacks %q:\n%s", args, phrase, output)
		}
	}
}

func TestInstallRecordsAndAlertsUntilUninstalled(t *testing.T) {
	a := newAccount(t)
	a.addProgram("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
	a.addProgram("launchctl", "exit 1")
	const notifier = `printf '%s|' "$@" >>"$HOME/shown"`
	a.addProgram("notify-send", notifier)
	a.addProgram("osascript", notifier)
	a.addFailure(1, "Before", time.Now().Add(-time.Minute))

	a.expectOutput([]string{"install", "--dry-run"}, "Nothing was changed")
	if a.home().Exists() {
		t.Fatal("a dry run made the home")
	}
	a.expectOutput([]string{"install"}, "no service manager", "claude: waiting for that folder", "codex mcp add tasklog --")
	a.awaitTitles("Before")
	a.expectOutput([]string{"install"}, "config.toml, unchanged")
	a.expectOutput([]string{"status"}, "codex: 1 session, 0 live; last event")

	// The next command starts a daemon that has been killed, and that catches up.
	a.editSettings("command = ''", `command = 'cat >>"$HOME/told"'`)
	if err := syscall.Kill(printed[statusReport](a, "status").PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	const hostile = "--help $(touch ran) <b>"
	a.addFailure(2, hostile, time.Now())
	a.awaitTitles(hostile, "Before")
	logtest.Until(t, "the command has the alert", func() bool { return strings.Contains(a.read("told"), "touch ran") })
	if shown := a.read("shown"); !strings.Contains(shown, "|--|Task ") || !strings.Contains(shown, "$(touch ran)") || strings.Contains(shown, "Before") {
		t.Errorf("the desktop was shown %q", shown)
	}

	second := a.launch("follow", "codex", filepath.Join(a.dir, "codex/sessions"))
	a.addFailure(3, "Later", time.Now())
	a.awaitTitles(hostile, "Before", "Later")
	_ = second.Process.Signal(syscall.SIGTERM)
	if _, exit := second.finish(); exit != (shell.Exit{}) || !strings.Contains(second.errors.String(), "is following "+a.realDir()+"/codex already") {
		t.Errorf("a second follower ended with %v, and said %q", exit, &second.errors)
	}

	a.expectOutput([]string{"uninstall"}, "Stopped the daemon", "kept in "+string(a.home()))
	if report := printed[statusReport](a, "status"); report.Installed || len(report.Followers) > 0 || report.Tasks[tasklog.StatusFailed] != 3 {
		t.Errorf("after uninstall the status is %+v", report)
	}
}

func TestStatusSaysThatAnAlertsCommandFailed(t *testing.T) {
	a := newAccount(t)
	a.addProgram("notify-send", "true")
	a.addProgram("osascript", "true")
	a.addFailure(1, "Before", time.Now().Add(-time.Minute))
	a.output("install", "--no-autostart")
	a.awaitTitles("Before")
	a.editSettings("command = ''", "command = 'exit 7'")
	a.output("down") // The next daemon has the command from its start.
	a.addFailure(2, "After", time.Now())
	logtest.Until(t, "the status has the failure", func() bool {
		return slices.ContainsFunc(printed[statusReport](a, "status").Warnings, func(warning string) bool {
			return strings.HasPrefix(warning, "the command for the latest alert") && strings.Contains(warning, "exit status 7")
		})
	})
}

func (a *account) realDir() string {
	dir, _ := filepath.EvalSymlinks(a.dir)
	return dir
}

func TestAMistakeInTheSettingsStopsRecording(t *testing.T) {
	a := newAccount(t)
	a.addFailure(1, "One ACME-1", time.Now())
	a.output("install", "--no-autostart", "--redact", `ACME-\d`)
	a.awaitTitles("One [redacted]")

	a.editSettings("omit_content = false", "omit_contnet = true")
	logtest.Until(t, "the followers have stopped", func() bool { return len(printed[statusReport](a, "status").Followers) == 0 })
	a.expectOutput([]string{"status"}, `config.toml, line 9: there is no setting "redaction.omit_contnet"`)
	a.addFailure(2, "Two ACME-2", time.Now())
	importer := a.launch("ingest", "codex")
	if _, exit := importer.finish(); exit.Code != exitFailure || !strings.Contains(importer.errors.String(), "line 9") {
		t.Errorf("ingest ended with %v: %s", exit, &importer.errors)
	}
	a.expectOutput([]string{"run", "--", "echo", "the agent ran"}, "the agent ran")
	if runs := printed[[]tasklog.Run](a, "runs"); len(runs) != 1 {
		t.Errorf("there are %d runs", len(runs))
	}

	// The mended file also asks for retention, which takes what is older.
	a.addFailure(3, "Old", time.Now().Add(-72*time.Hour))
	a.editSettings("omit_contnet = true", "")
	a.awaitTitles("Old", "One [redacted]", "Two [redacted]")
	logtest.Until(t, "the old run has closed", func() bool {
		return !slices.ContainsFunc(printed[[]tasklog.Run](a, "runs"), func(run tasklog.Run) bool {
			return run.Status == tasklog.RunOpen && run.Session == "s3"
		})
	})
	a.editSettings("older_than = ''", "older_than = '2d'")
	a.awaitTitles("One [redacted]", "Two [redacted]")
}

func TestInstallRegistersWithSystemd(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("systemd is Linux's")
	}
	a := newAccount(t)
	// This stands in for systemd, and runs the unit's command as that would.
	a.addProgram("systemctl", `echo "$*" >>"$HOME/asked"
		if [ "$2" = enable ]; then
			exec </dev/null >/dev/null 2>&1
			eval "$(sed -n 's/^ExecStart=//p' "$HOME/.config/systemd/user/$4")" &
		fi`)
	a.expectOutput([]string{"install"}, "started by systemd")
	units, _ := filepath.Glob(a.dir + "/.config/systemd/user/*")
	if len(units) != 1 || !strings.Contains(a.read("tasklog/daemon.log"), "serving") {
		t.Fatalf("the units are %q, and the daemon's log has %q", units, a.read("tasklog/daemon.log"))
	}
	// A start at login is no failure while another daemon serves, or once there is nothing to serve.
	a.output("serve", "--"+atLoginFlag)
	a.expectOutput([]string{"uninstall"}, "Removed "+units[0])
	if err := os.RemoveAll(string(a.home())); err != nil {
		t.Fatal(err)
	}
	a.output("serve", "--"+atLoginFlag)
	if _, err := os.Stat(units[0]); err == nil || a.home().Exists() || !strings.Contains(a.read("asked"), "--user disable --now") {
		t.Errorf("something is left; systemctl was asked:\n%s", a.read("asked"))
	}
}

func TestInstallRecordsIntoATeamsLog(t *testing.T) {
	a := newAccount(t)
	team := logtest.New(t)
	a.addFailure(1, "Shared", time.Now())
	a.variables = []string{"TASKLOG_URL=" + team.URL()}
	a.output("install", "--no-autostart", "--label", "machine=laptop")
	a.awaitTitles("Shared")

	// A command that reads the team's log starts the daemon too.
	a.output("down")
	a.addFailure(2, "Again", time.Now())
	a.awaitTitles("Again", "Shared")
	if task := team.Tasks()[0]; task.Labels["machine"] != "laptop" {
		t.Errorf("the task has the labels %v", task.Labels)
	}
	a.variables = nil
	if tasks := printed[[]tasklog.Task](a, "ls"); len(tasks) > 0 {
		t.Errorf("the private log has %d tasks", len(tasks))
	}
	if info, err := os.Stat(config.Path(a.home())); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the settings are open to others: %v, %v", info, err)
	}
}

func TestNothingBringsBackADeletedHome(t *testing.T) {
	a := newAccount(t)
	a.hold()
	a.addFailure(1, "One", time.Now())
	a.output("install", "--no-autostart")
	a.awaitTitles("One")
	daemonPID := printed[statusReport](a, "status").PID
	_ = os.MkdirAll(filepath.Join(a.dir, "other/projects"), 0o700)
	follower := a.launch("follow", "claude", "other")
	wrapper := a.launch("run", "--", "sh", "-c", `echo "$0"; `+untilReleased+`; echo "$1"`,
		strings.TrimSpace(agenttest.Frames("s", "started b1")), strings.TrimSpace(agenttest.Frames("s", "init\nstarted b2")))
	piped := a.launch("ingest", "-")
	piped.send(agenttest.Frames("p", "started b1"))
	logtest.Until(t, "all are recording", func() bool {
		report := printed[statusReport](a, "status")
		return len(report.Followers) == 3 && report.Runs == 3
	})

	// A rename takes the home away at once, however busy it is.
	if err := os.Rename(string(a.home()), filepath.Join(a.dir, "deleted")); err != nil {
		t.Fatal(err)
	}
	a.addFailure(2, "Two", time.Now())
	piped.send(agenttest.Frames("q", "started b1"))
	logtest.Until(t, "the daemon has ended", func() bool {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(daemonPID)).Output()
		return len(state) == 0 || state[0] == 'Z'
	})
	a.release()
	wrapper.finish()
	if _, exit := follower.finish(); exit.Code != exitFailure || !strings.Contains(follower.errors.String(), "TASKLOG_HOME was deleted") {
		t.Errorf("the follower ended with %v: %s", exit, &follower.errors)
	}
	if a.home().Exists() {
		found, _ := exec.Command("find", string(a.home())).Output()
		t.Errorf("the home is back:\n%s", found)
	}
}
