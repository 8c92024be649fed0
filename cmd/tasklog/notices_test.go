package main

import (
	"fmt"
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
