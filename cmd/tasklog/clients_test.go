package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// These tests run other people's programs on what the manual and deploy/ give them.

// guideMatches returns the first group of each match in the guide for clients. There must be one.
func guideMatches(t *testing.T, pattern string) (found []string) {
	guide, err := os.ReadFile("../../docs/guides/building-on-it.md")
	for _, groups := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(guide), -1) {
		found = append(found, groups[1])
	}
	if found == nil {
		t.Fatalf("the guide has nothing like %s (%v)", pattern, err)
	}
	return found
}

// startRolesServer starts one server with the shipped roles, and returns its address. Each user's password is its name.
func startRolesServer(t *testing.T) string {
	roles, err := os.ReadFile("../../deploy/roles.conf")
	if err != nil {
		t.Fatal(err)
	}
	l := logtest.NewBare(t)
	l.Stop()
	passwords := "NATS_SERVICE_PASSWORD: service\nNATS_READER_PASSWORD: reader\nNATS_RECORDER_PASSWORD: recorder\n"
	options := server.Options{Host: l.Options.Host, Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true}
	if err := options.ProcessConfigString(passwords + string(roles)); err != nil {
		t.Fatal(err)
	}
	l.Options = options
	l.Start()
	return l.Server().Addr().String()
}

// onEachLog runs a test on the private daemon, and as a reader on a team's server. record puts a failed task b1
// and the workflow w45xviope in the log.
func onEachLog(t *testing.T, test func(t *testing.T, reader *account, record func())) {
	for _, name := range []string{"daemon", "roles"} {
		t.Run(name, func(t *testing.T) {
			reader := newAccount(t)
			writer := *reader
			if name == "roles" {
				address := startRolesServer(t)
				writer.variables = []string{"TASKLOG_URL=" + address, "TASKLOG_USER=service", "TASKLOG_PASSWORD=service"}
				reader.variables = []string{"TASKLOG_URL=nats://reader:reader@" + address}
				writer.launch("serve")
				writer.output("ls")
			}
			reader.save("failed.jsonl", agenttest.Frames("s", "started b1 is_backgrounded=true description=Lint\nnotification b1 status=failed"))
			test(t, reader, func() {
				writer.output("ingest", "../../examples/release-workflow.jsonl", filepath.Join(reader.dir, "failed.jsonl"))
			})
		})
	}
}

// clientCommand returns a command line that runs after `eval "$(tasklog env)"`.
func (a *account) clientCommand(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(a.t.Context(), time.Minute)
	a.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-c", `eval "$(tasklog env)" && exec `+line)
	cmd.Dir = a.dir
	cmd.Env = a.environment()
	return cmd
}

func (a *account) expectFromClient(line, want string) {
	a.t.Helper()
	if out, err := a.clientCommand(line).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
		a.t.Errorf("%s: %v, and no %q in:\n%.2000s", line, err, want, out)
	}
}

// startSubscriber returns once a `nats sub` has subscribed. The function waits for a message with some text.
func (a *account) startSubscriber(line string) (expect func(want string)) {
	cmd := a.clientCommand(line)
	pipe, _ := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test has killed it.
	lines := bufio.NewScanner(pipe)
	expect = func(want string) {
		var seen strings.Builder
		for lines.Scan() {
			if strings.Contains(lines.Text(), want) {
				return
			}
			fmt.Fprintln(&seen, lines.Text())
		}
		a.t.Fatalf("%s printed no %q:\n%.2000s", line, want, &seen)
	}
	expect("Subscribing")
	return expect
}

func TestTheGuideWorksWithTheNATSCommand(t *testing.T) {
	t.Parallel()
	needProgram(t, "nats")
	onEachLog(t, func(t *testing.T, reader *account, record func()) {
		var list tasklog.TaskList
		if err := json.Unmarshal(reader.output("ls", "--with-cursor"), &list); err != nil {
			t.Fatal(err)
		}
		live := guideMatches(t, `(?m)^(nats sub .*)$`)
		expectView, expectFrame := reader.startSubscriber(live[0]), reader.startSubscriber(live[1])
		record()
		expectView(`"task_id":"b1"`)
		expectFrame(`"task_id":"w45xviope"`)

		requests := guideMatches(t, `(?m)^(nats .* req .*)$`)
		reader.expectFromClient(requests[0], `"task_id":"w45xviope"`)
		reader.expectFromClient(requests[1], `"total":1`)
		reader.expectFromClient(strings.Replace(requests[2], "CURSOR OF THE LIST", string(list.Cursor), 1), `"type":"task"`)
		reader.expectFromClient(strings.Replace(requests[1], "status", "stauts", 1), `"unknown_fields":["stauts"]`)

		reader.startSubscriber(guideMatches(t, `(?m)^(nats .* --stream .*)$`)[0])(`"task_id":"w45xviope"`)
	})
}

func TestTheGuideWorksWithTheNodeClient(t *testing.T) {
	t.Parallel()
	needProgram(t, "node")
	modules := os.Getenv("NODE_PATH")
	_, err := os.Stat(filepath.Join(modules, "@nats-io/transport-node"))
	if err != nil && os.Getenv("CI") == "" { // In CI the test goes on, and fails.
		t.Skip("the folder in NODE_PATH lacks @nats-io/transport-node")
	}
	onEachLog(t, func(t *testing.T, reader *account, record func()) {
		record()
		if err := os.Symlink(modules, filepath.Join(reader.dir, "node_modules")); err != nil {
			t.Fatal(err)
		}
		reader.save("failed.mjs", guideMatches(t, "(?s)```js\n(.*?)```")[0])
		reader.expectFromClient("node failed.mjs", "b1 Lint\n")
	})
}

func TestAlertRules(t *testing.T) {
	needProgram(t, "promtool")
	a := newAccount(t)
	if out, err := exec.Command("promtool", "test", "rules", "../../deploy/alerts_test.yml").CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}

	// The rules must be about metrics that exist.
	env := printed[map[string]string](a, "env")
	_, metrics := callHTTP(t, "GET", env["TASKLOG_HTTP"]+"/metrics", env["TASKLOG_READ_TOKEN"])
	rules, _ := os.ReadFile("../../deploy/alerts.yml") // promtool has read it.
	for _, name := range regexp.MustCompile(`tasklog_\w+`).FindAllString(string(rules), -1) {
		if !strings.Contains(metrics, "\n"+name+" ") {
			t.Errorf("there is no metric %s", name)
		}
	}
}

func TestTheMetricOfWarningsAgreesWithStatus(t *testing.T) {
	for flag, want := range map[string]int{"--single-replica=false": 1, "--single-replica": 0} {
		t.Run(flag, func(t *testing.T) {
			a := newAccount(t)
			a.variables = []string{"TASKLOG_URL=" + logtest.NewBare(t).URL(), "TASKLOG_TOKEN=all", "TASKLOG_READ_TOKEN=look"}
			address, _ := startPrinting(t, a.variables, `http=(\S+)`, "serve", "--listen=127.0.0.1:0", flag)
			a.output("ls")
			warnings := printed[tasklog.Health](a, "status").Warnings
			_, metrics := callHTTP(t, "GET", address[1]+"/metrics", "look")
			if len(warnings) != want || !strings.Contains(metrics, fmt.Sprintf("\ntasklog_warnings %d\n", want)) {
				t.Errorf("want %d warnings, and got %q and:\n%s", want, warnings, metrics)
			}
		})
	}
}
