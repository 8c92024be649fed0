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
	const rounds, each = 4, 30
	a := newAccount(t)
	a.output("notices", "--name=shared")
	var mu sync.Mutex
	given := map[string]int{}
	take := func() {
		output, _ := a.launch("notices", "--name=shared", "--json").finish() // it may fail, but not lose any
		mu.Lock()
		defer mu.Unlock()
		for _, n := range parseNotices(t, output) {
			given[n.TaskID]++
		}
	}
	for round := range rounds {
		var script strings.Builder
		for i := range each {
			fmt.Fprintf(&script, "started b%d-%d is_backgrounded=true\nnotification b%[1]d-%[2]d status=completed\n", round, i)
		}
		a.save("frames", agenttest.Frames(fmt.Sprint("s", round), script.String()))
		a.launch("ingest", "frames").finish()

		// The kill comes when a caller is known to be in the middle of the notices.
		pid := printed[status](a, "status").PID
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
			given[n.TaskID]++
		}
	}
	a.output("rebuild")
	take()
	for id, times := range given {
		if times != 1 {
			t.Errorf("%s was given %d times", id, times)
		}
	}
	if len(given) != rounds*each {
		t.Errorf("%d of %d were given", len(given), rounds*each)
	}
}
