package index

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

func TestCostCountsNothingTwice(t *testing.T) {
	meterStart := time.UnixMilli(1000)
	seen := func(conversation string, from, to float64) stored.CostSpan {
		return stored.CostSpan{Conversation: conversation, From: &from, To: to}
	}
	saved := func(conversation string, to float64) stored.CostSpan {
		return stored.CostSpan{Conversation: conversation, To: to, MeterStart: meterStart}
	}
	killed := seen("a", 0, 4)
	killed.At = meterStart.Add(-time.Second)
	// Each span is in a run of its own.
	for name, test := range map[string]struct {
		spans []stored.CostSpan
		want  float64
	}{
		"a resume":                 {[]stored.CostSpan{seen("a", 0, 4), seen("a", 4, 5)}, 5},
		"a resume alone":           {[]stored.CostSpan{seen("a", 4, 5)}, 1},
		"a resume after a crash":   {[]stored.CostSpan{seen("a", 0, 4), seen("a", 0, 5), saved("a", 5)}, 9},
		"a crash, then only files": {[]stored.CostSpan{killed, saved("a", 5)}, 9},
		"output and files":         {[]stored.CostSpan{seen("a", 0, 3), saved("a", 4), seen("a", 4, 5), saved("a", 5)}, 5},
		"a fork in output":         {[]stored.CostSpan{seen("a", 0, 4), seen("b", 4, 6), seen("a", 4, 5)}, 7},
		"a fork in files":          {[]stored.CostSpan{saved("a", 4), saved("b", 5), saved("a", 7)}, 8},
		"a fork that adds nothing": {[]stored.CostSpan{saved("b", 7), saved("a", 4), saved("a", 7), seen("a", 0, 7)}, 7},
		"an old release resumes":   {[]stored.CostSpan{{First: 1, To: 4}, {First: 5, To: 6}}, 6},
		"an old release restarts":  {[]stored.CostSpan{{First: 1, To: 4}, {First: 1, To: 6}}, 10},
	} {
		var runs []*run
		for i, span := range test.spans {
			runs = append(runs, &run{since: int64(i), cost: []stored.CostSpan{span}})
		}
		slices.Reverse(runs)
		if got := *totalCost(runs); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestASupersededRunCostsNothing(t *testing.T) {
	f := newStatsFixture(t)
	span := stored.CostSpan{From: new(0.0), To: 2}
	f.putRun(&tasklog.Run{ID: "old", SupersededBy: "new"}, 1, span)
	f.putRun(&tasklog.Run{ID: "new"}, 2, span)
	f.put(tasklog.Task{}, "old", "new")
	if stats, err := f.Stats(protocol.StatsRequest{}); err != nil || *stats.CostUSD != 2 {
		t.Errorf("got %+v, %v", stats, err)
	}
}

func TestEachModelGetsWhatItSpent(t *testing.T) {
	f := newStatsFixture(t)
	record := &stored.Task{
		View: tasklog.Task{
			ID: formatID(1), Background: true, Spent: &tasklog.Spent{Input: 7},
			Workflow: &tasklog.Workflow{Agents: []tasklog.Agent{{Model: "big"}, {Model: "small"}}},
		},
		Meta: stored.TaskMeta{SpentByModel: map[string]tasklog.Spent{"big": {Input: 5}, "small": {Input: 2}}},
	}
	if err := f.putTask(record, 1); err != nil {
		t.Fatal(err)
	}
	f.put(tasklog.Task{Model: "big", Spent: &tasklog.Spent{Output: 10}})
	f.put(tasklog.Task{Model: "big", Usage: tasklog.Usage{Tokens: new(int64(3))}})
	stats, err := f.Stats(protocol.StatsRequest{By: tasklog.ByModel})
	var got string
	for _, group := range append(stats.Groups, stats.Total) {
		got += fmt.Sprintf("%s:%d:%d:%d ", group.Key, group.Tasks, group.Spent.Total(), group.SpentUnknown)
	}
	if want := "big:3:15:1 small:1:2:0 :3:17:1 "; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
