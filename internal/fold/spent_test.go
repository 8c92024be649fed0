package fold

import (
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

func TestSpentIsExactOrAbsent(t *testing.T) {
	const absent = -1
	started := time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC)
	input := func(n int64) tasklog.Spent { return tasklog.Spent{Input: n} }
	for name, test := range map[string]struct {
		parts []source.Spending
		want  int64
	}{
		"nothing":                  {nil, absent},
		"a recording is behind":    {[]source.Spending{{Tokens: input(5)}, {Tokens: input(3), Inexact: true}}, 5},
		"a part becomes exact":     {[]source.Spending{{Inexact: true}, {Tokens: input(3)}}, 3},
		"one part is inexact":      {[]source.Spending{{Tokens: input(5)}, {Part: "b", Inexact: true}}, absent},
		"the first file is absent": {[]source.Spending{{Part: "b", Tokens: input(5), Continues: true}}, absent},
		"the first file is late":   {[]source.Spending{{Part: "b", Tokens: input(5), Continues: true}, {Tokens: input(2)}}, 7},
		"a life began later":       {[]source.Spending{{Tokens: input(5), Until: started.Add(-time.Second)}}, absent},
		"an agent is missing":      {[]source.Spending{{Tokens: input(5), Agents: 1}}, absent},
		"a cached agent is not":    {[]source.Spending{{Tokens: input(5), Agents: 2}}, 5},
	} {
		task := &foldedTask{state: taskState{Lives: []*foldedLife{newLife(1)}}}
		task.latestLife().StartedAt = started
		task.latestLife().Usage.Tokens = new(int64(1))
		task.view.Workflow = &tasklog.Workflow{Agents: []tasklog.Agent{
			{State: tasklog.AgentDone}, {State: tasklog.AgentDone}, {State: tasklog.AgentDone, Cached: true},
		}}
		task.mergeSpending(test.parts)
		got := int64(absent)
		if spent := task.spent(); spent != nil {
			got = spent.Total()
		}
		if got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestARunCostsTheLastReadingOfEachMeter(t *testing.T) {
	saved := time.UnixMilli(1)
	for name, test := range map[string]struct {
		readings []source.Cost
		want     float64
	}{
		"turns":    {[]source.Cost{{USD: 1}, {USD: 3}}, 3},
		"a resume": {[]source.Cost{{USD: 5, Added: new(1.0)}, {USD: 6, Added: new(1.0)}}, 6},
		"/clear":   {[]source.Cost{{USD: 1}, {Conversation: "b", USD: 3}}, 4},
		"a crash":  {[]source.Cost{{USD: 1, Added: new(1.0)}, {USD: 3, Added: new(3.0)}}, 4},
		"exits":    {[]source.Cost{{USD: 1, MeterStart: saved}, {USD: 3, MeterStart: saved}}, 3},
	} {
		run := &foldedRun{}
		for _, reading := range test.readings {
			run.mergeCost(&reading, time.Time{})
		}
		if got := *run.view.CostUSD; got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
