package index

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
	"unsafe"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// statsFixture is an index that is filled without a stream.
type statsFixture struct {
	*Index
	testing.TB
}

func newStatsFixture(t testing.TB) statsFixture {
	return statsFixture{Index: New(views.Store{}, views.Generation{}), TB: t}
}

func (f statsFixture) put(v tasklog.Task, runs ...string) {
	n := uint64(len(f.byID) + 1)
	v.ID = formatID(n)
	v.TaskID = fmt.Sprint(n)
	v.Background = true
	v.Finished = v.Status.Finished()
	if err := f.putTask(&stored.Task{View: v, Meta: stored.TaskMeta{Since: v.StartedAt, Runs: runs}}, n); err != nil {
		f.Fatal(err)
	}
}

// want compares the groups and then the total, each as key:tasks:tokens.
func (f statsFixture) want(request protocol.StatsRequest, want string) tasklog.Stats {
	f.Helper()
	reply, err := f.Stats(request)
	var got []string
	for _, g := range append(reply.Groups, reply.Total) {
		tokens := "?"
		if g.Tokens != nil {
			tokens = fmt.Sprint(*g.Tokens)
		}
		got = append(got, fmt.Sprintf("%s:%d:%s", g.Key, g.Tasks, tokens))
	}
	if err != nil || strings.Join(got, " ") != want {
		f.Errorf("by %s: %q, %v; want %q", request.By, got, err, want)
	}
	return reply
}

func TestStatsCountTokensOnce(t *testing.T) {
	f := newStatsFixture(t)
	tokens := func(n int64) tasklog.Usage { return tasklog.Usage{Tokens: &n} }
	f.put(tasklog.Task{Kind: tasklog.KindShell}, "unlabelled")
	f.put(tasklog.Task{Kind: tasklog.KindAgent, Model: "big", Usage: tokens(1)}, "r1", "r2")
	f.put(tasklog.Task{Kind: tasklog.KindWorkflow, Usage: tokens(1110), Workflow: &tasklog.Workflow{Name: "release", Agents: []tasklog.Agent{
		{Model: "big", Tokens: new(int64(50))},
		{Model: "big", Tokens: new(int64(50)), State: tasklog.AgentFailed},
		{Model: "small", Tokens: new(int64(10))},
		{Model: "small", Tokens: new(int64(7)), Cached: true},
	}}}, "r2")
	f.runs["r1"].labels = map[string]string{"repo": "a", "pr": "1"}
	f.runs["r2"].labels = map[string]string{"repo": "a"}

	total := f.want(protocol.StatsRequest{}, "agent:1:1 shell:1:? workflow:1:1110 :3:1111").Total
	if total.Agents != 3 || total.FailedAgents != 1 {
		t.Errorf("the total is %+v", total)
	}
	f.want(protocol.StatsRequest{By: tasklog.ByModel}, "big:2:101 small:1:10 :2:1000 :3:1111")
	f.want(protocol.StatsRequest{By: tasklog.ByWorkflow}, "release:1:1110 :2:1 :3:1111")
	f.want(protocol.StatsRequest{By: tasklog.ByLabel}, "repo=a:2:1111 pr=1:1:1 :1:? :3:1111")
	f.want(protocol.StatsRequest{By: tasklog.ByLabel, LabelKey: "pr"}, "pr=1:1:1 :2:1110 :3:1111")
	if reply := f.want(protocol.StatsRequest{Limit: 1}, "agent:1:1 :3:1111"); reply.MoreGroups != 2 {
		t.Errorf("%d groups were cut off", reply.MoreGroups)
	}
	f.put(tasklog.Task{Kind: tasklog.KindAgent, Usage: tokens(math.MaxInt64)})
	f.want(protocol.StatsRequest{Filter: tasklog.Filter{Kind: []tasklog.Kind{tasklog.KindAgent}}}, "agent:2:9223372036854775807 :2:9223372036854775807")
	if _, err := f.Stats(protocol.StatsRequest{By: "colour"}); !errors.Is(err, protocol.ErrInvalid) {
		t.Errorf("an unknown grouping gave %v", err)
	}
}

func TestStatsOfFinishedTasks(t *testing.T) {
	f := newStatsFixture(t)
	start := time.Now()
	for i := range 100 {
		status := []tasklog.Status{tasklog.StatusCompleted, tasklog.StatusFailed, tasklog.StatusStopped, tasklog.StatusEnded}[i%4]
		f.put(tasklog.Task{Status: status, StartedAt: start, EndedAt: start.Add(time.Duration(i) * time.Millisecond)})
	}
	f.put(tasklog.Task{Status: tasklog.StatusRunning, Usage: tasklog.Usage{DurationMS: new(int64(9999))}})
	total := f.want(protocol.StatsRequest{}, ":101:? :101:?").Total
	if *total.FailureRate != 0.25 || *total.Duration != (tasklog.Durations{Median: 49, P95: 94, Max: 99, Sum: 4950}) {
		t.Errorf("the rate is %v and the durations are %+v", *total.FailureRate, *total.Duration)
	}
}

func TestStatsDaysAreLocal(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	f := newStatsFixture(t)
	for _, month := range []time.Month{time.January, time.July} {
		f.put(tasklog.Task{StartedAt: time.Date(2025, month, 1, 22, 30, 0, 0, time.UTC)})
	}
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	f.want(protocol.StatsRequest{By: tasklog.ByDay, Zone: protocol.ZoneOf(now)}, "2025-07-01:1:? 2025-01-01:1:? :2:?")
	f.want(protocol.StatsRequest{By: tasklog.ByDay, Zone: protocol.ZoneOf(now.In(berlin))}, "2025-07-02:1:? 2025-01-01:1:? :2:?")
}

func TestRowStaysSmall(t *testing.T) {
	if size := unsafe.Sizeof(row{}); size > 136 {
		t.Errorf("a row takes %d bytes", size)
	}
}

// BenchmarkStats totals a year of 2,000 tasks a day, in runs of 10 with two labels each.
func BenchmarkStats(b *testing.B) {
	f := newStatsFixture(b)
	const tasks = 730_000
	for i := range int64(tasks) {
		start := time.Unix(1_700_000_000+i*365*86400/tasks, 0)
		v := tasklog.Task{Kind: allKinds[i%2], Status: allStatuses[4+i%4], StartedAt: start, EndedAt: start.Add(time.Duration(i*7919%600_000) * time.Millisecond)}
		v.Usage.Tokens = &i
		v.Model = fmt.Sprint("model", i%3)
		if i%20 == 0 {
			v.Workflow = &tasklog.Workflow{Name: fmt.Sprint("flow", i%7), Agents: []tasklog.Agent{{Model: "model1"}, {Model: "model2"}}}
		}
		run := fmt.Sprint(i / 10)
		f.put(v, run)
		f.runs[run].labels = map[string]string{"repo": fmt.Sprint(i / 10 % 20), "build": run}
	}
	for _, by := range tasklog.Groupings() {
		b.Run(string(by), func(b *testing.B) {
			for b.Loop() {
				if reply, err := f.Stats(protocol.StatsRequest{By: by, Limit: 50, Zone: protocol.ZoneOf(time.Now())}); err != nil || reply.Total.Tasks != tasks {
					b.Fatal(reply.Total, err)
				}
			}
		})
	}
}
