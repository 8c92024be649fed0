package api_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// randomSession returns the frames of one process of the session "s", with tasks of each kind in various states.
func randomSession(random *rand.Rand, process string) string {
	var script strings.Builder
	script.WriteString("init cwd=/work/" + process + "\n")
	for i := range 12 {
		task := fmt.Sprint(string("bawk"[random.IntN(4)]), process, i)
		at := time.Date(2026, 1, 1, 0, random.IntN(5), 0, 0, time.UTC).Format(time.RFC3339)
		fmt.Fprintf(&script, "started %s is_backgrounded=%t description=Job%d timestamp=%s\n", task, random.IntN(4) > 0, random.IntN(3), at)
		if random.IntN(2) == 0 {
			fmt.Fprintf(&script, "progress %s usage.total_tokens=%d\n", task, random.IntN(3))
		}
		if task[0] == 'w' {
			fmt.Fprintf(&script, "agent %s index=1 state=%s\n", task, []string{"done", "error"}[random.IntN(2)])
		}
		if status := []string{"", "", "completed", "failed", "stopped"}[random.IntN(5)]; status != "" {
			fmt.Fprintf(&script, "notification %s status=%s\n", task, status)
		}
	}
	return (&agenttest.Agent{Session: "s", Process: process}).Frames(script.String())
}

func randomFilter(random *rand.Rand, tasks []tasklog.Task) tasklog.Filter {
	pick := func() *tasklog.Task { return &tasks[random.IntN(len(tasks))] }
	at := time.Date(2026, 1, 1, 0, random.IntN(5), 0, 0, time.UTC)
	filter := tasklog.Filter{Session: "s", All: random.IntN(2) == 0}
	narrowings := []func(){
		func() { filter.Status = []tasklog.Status{pick().Status, pick().Status} },
		func() { filter.Kind = []tasklog.Kind{pick().Kind} },
		func() { filter.Source = []tasklog.Source{tasklog.Sources()[random.IntN(2)]} },
		func() { filter.IDs = []string{pick().ID, pick().ID} },
		func() { filter.Run = pick().Run[:6] },
		func() { filter.Parent = pick().TaskID },
		func() { filter.Labels = map[string]string{"process": "x"} },
		func() { filter.Folder = []string{[]string{"/work", "/work/x/", "y", "/work/xy"}[random.IntN(4)]} },
		func() { filter.Commit = "ab" },
		func() { filter.Branch = "main" },
		func() { filter.User = "ana" },
		func() { filter.Since = at },
		func() { filter.Until = at },
		func() { filter.Text = []string{"JOB1", pick().ID[:8], pick().ID[:7], pick().TaskID}[random.IntN(4)] },
		func() { filter.Text += " job " + pick().TaskID[:1] },
		func() { filter.Title = pick().Title },
		func() { filter.FailedAgents = true },
		func() { filter.Current = true },
		func() { filter.SilentSince = at },
	}
	for range random.IntN(3) {
		narrowings[random.IntN(len(narrowings))]()
	}
	return filter
}

func TestAListAsOfTheLastEventIsTheListOfTheIndex(t *testing.T) {
	skipRefoldsIfShort(t)
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	log := logtest.New(t)
	for _, process := range []string{"x", "y"} {
		log.ImportWith(randomSession(random, process), ingest.Options{KeepOpen: true, Labels: map[string]string{"process": process}})
	}
	tasks := log.Tasks()
	end := tasklog.Point{Seq: log.Status().LastSeq}
	listed := 0
	for range 200 {
		filter := randomFilter(random, tasks)
		options := api.ListOptions{Sort: []api.Sort{api.ByTime, api.ByTokens}[random.IntN(2)], Limit: []int{-1, 0, 3}[random.IntN(3)]}
		want, err := log.Client.List(t.Context(), filter, options)
		if err != nil {
			t.Fatal(err)
		}
		options.At = end
		got, err := log.Client.List(t.Context(), filter, options)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(names(want.Tasks), names(got.Tasks)); diff != "" || got.Total != want.Total || got.Hidden != want.Hidden {
			t.Fatalf("%+v with %+v: %d and %d hidden, want %d and %d\n%s", filter, options, got.Total, got.Hidden, want.Total, want.Hidden, diff)
		}
		listed += len(got.Tasks)
	}
	if listed < 200 {
		t.Errorf("the filters passed only %d tasks in all", listed)
	}
}

func TestAListOfThePastRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(agenttest.Frames("s", "started b1"))
	first := tasklog.Point{Seq: 1}
	for name, c := range map[string]struct {
		filter  tasklog.Filter
		options api.ListOptions
		want    error
	}{
		"no session":      {tasklog.Filter{}, api.ListOptions{At: first}, api.ErrInvalid},
		"a page":          {tasklog.Filter{Session: "s"}, api.ListOptions{At: first, Page: "1"}, api.ErrInvalid},
		"no such order":   {tasklog.Filter{Session: "s"}, api.ListOptions{At: first, Sort: "size"}, api.ErrInvalid},
		"no such status":  {tasklog.Filter{Session: "s", Status: []tasklog.Status{"lost"}}, api.ListOptions{At: first}, api.ErrInvalid},
		"no such session": {tasklog.Filter{Session: "t"}, api.ListOptions{At: first}, api.ErrNotFound},
	} {
		if _, err := log.Client.List(t.Context(), c.filter, c.options); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
