package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestPagesOfEndingsHaveEachEndingOnceAndInOrder(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	// One task ends again and again between the others, and the close of the run ends the last ten at one sequence.
	var script strings.Builder
	for i := range 10 {
		fmt.Fprintf(&script, "started a1 tool_use_id=call%d\nnotification a1 status=failed\n", i)
		fmt.Fprintf(&script, "started b%d\nnotification b%[1]d status=completed\nstarted b1%[1]d\n", i)
	}
	log.Import(agenttest.Frames("s", script.String()))
	log.Tasks()

	read := func(filter tasklog.Filter, limit int) (endings []string) {
		filter.All = true
		for options := (api.EndingsOptions{Limit: limit}); ; {
			page, err := log.Client.Endings(t.Context(), filter, options)
			if err != nil {
				t.Fatal(err)
			}
			for _, ending := range page.Endings {
				endings = append(endings, fmt.Sprint(ending.Task.TaskID, "/", ending.Life))
			}
			if !page.More {
				return endings
			}
			options.After = page.Next
		}
	}
	whole := read(tasklog.Filter{}, 1000)
	if len(whole) != 30 || !slices.Equal(whole[:4], []string{"a1/1", "b0/1", "a1/2", "b1/1"}) {
		t.Fatalf("the endings are %v", whole)
	}
	for _, limit := range []int{1, 3, 7} {
		if paged := read(tasklog.Filter{}, limit); !slices.Equal(paged, whole) {
			t.Errorf("pages of %d have\n%v, want\n%v", limit, paged, whole)
		}
		if failed := read(tasklog.Filter{Status: []tasklog.Status{tasklog.StatusFailed}}, limit); len(failed) != 10 {
			t.Errorf("pages of %d have the failures %v", limit, failed)
		}
	}
}
