package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

func TestNoticesComeOnceAcrossKillsAndARebuild(t *testing.T) {
	const rounds, tasksPerRound = 4, 30
	a := newAccount(t)
	a.output("notices", "--name=shared")
	var mu sync.Mutex
	delivered := map[string]int{} // how often each task's notice came
	take := func() {
		output, _ := a.launch("notices", "--name=shared", "--json").finish() // the call may fail, but must lose no notice
		mu.Lock()
		defer mu.Unlock()
		for _, n := range parseNotices(t, output) {
			delivered[n.TaskID]++
		}
	}
	for round := range rounds {
		var script strings.Builder
		for i := range tasksPerRound {
			fmt.Fprintf(&script, "started b%d-%d is_backgrounded=true\nnotification b%[1]d-%[2]d status=completed\n", round, i)
		}
		a.save("frames", agenttest.Frames(fmt.Sprint("s", round), script.String()))
		a.launch("ingest", "frames").finish()

		// The kill comes when a caller is known to be in the middle of the notices.
		pid := printed[statusReport](a, "status").PID
		first := a.launch("notices", "--name=shared", "--json")
		line, _ := first.lines.ReadString('\n')
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(take)
		}
		if round == 1 {
			a.output("rebuild")
		} else {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		rest, _ := first.finish()
		callers.Wait()
		for _, n := range parseNotices(t, line+rest) {
			delivered[n.TaskID]++
		}
	}
	a.output("rebuild")
	take()
	for id, times := range delivered {
		if times != 1 {
			t.Errorf("%s was delivered %d times", id, times)
		}
	}
	if len(delivered) != rounds*tasksPerRound {
		t.Errorf("%d of %d were delivered", len(delivered), rounds*tasksPerRound)
	}
}

// Claude Code blocks the user's prompt if a hook exits 2. So does Go after a crash, and tasklog after bad usage.
func TestTheDocumentedHookNeverBlocksAPrompt(t *testing.T) {
	guide, err := os.ReadFile("../../docs/guides/laptop.md")
	hooks := regexp.MustCompile(`"type": "command", "command": "(.*?)"`).FindAllStringSubmatch(string(guide), -1)
	if err != nil || len(hooks) == 0 {
		t.Fatalf("the guide has no hook: %v", err)
	}
	a := newAccount(t)
	run := func(script string) string {
		t.Helper()
		hook := exec.CommandContext(t.Context(), "/bin/sh", "-c", script)
		hook.Dir = a.dir
		hook.Env = a.environment()
		output, err := hook.Output()
		if err != nil {
			t.Errorf("%s: %v", script, err)
		}
		return string(output)
	}
	const working = `tasklog() { command tasklog "$@"; }; `
	for _, hook := range hooks {
		for _, trouble := range []string{
			`PATH=/nowhere; `,
			`tasklog() { /bin/sh -c 'exit 2'; }; `,
			`tasklog() { command tasklog "$@" --mistyped; }; `,
			`export TASKLOG_HOME=/dev/null/home; ` + working,
		} {
			if output := run(trouble + hook[1]); output != "" {
				t.Errorf("with %s the model is told %q", trouble, output)
			}
		}
	}

	run(working + hooks[0][1])
	a.output("exec", "--yield-after=0s", "--title=Lint", "--", "true")
	a.output("wait", a.awaitTask().TaskID)
	if output := run(working + hooks[0][1]); !regexp.MustCompile(`^Task .* in \S+: Lint\n`).MatchString(output) {
		t.Errorf("the hook printed %q", output)
	}
}
