package index

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// putNamed puts task number n, which is alone in session n and started n seconds after the epoch.
func (f statsFixture) putNamed(n uint64, source tasklog.Source, name string, meta stored.TaskMeta) {
	meta.Since = time.Unix(int64(n), 0)
	meta.FirstSeq = n
	view := tasklog.Task{
		ID: formatID(n), TaskID: name, Session: fmt.Sprint("s", n), Source: source, Status: tasklog.StatusFailed, Background: true,
	}
	f.revision++
	if err := f.putTask(&stored.Task{View: view, Meta: meta}, f.revision); err != nil {
		f.Fatal(err)
	}
}

// listed returns the numbers of the newest ten tasks from some sources, and how many there are in all.
func listed(t *testing.T, x *Index, sources ...tasklog.Source) (numbers []uint64, total int) {
	t.Helper()
	f, err := newFilter(&tasklog.Filter{Source: sources})
	if err != nil {
		t.Fatal(err)
	}
	f.resolve(x.table)
	rows, counts := x.newestRows(f, nil, 10)
	for _, r := range rows {
		numbers = append(numbers, r.id)
	}
	return numbers, counts.shown
}

func TestSourcesPastAnySmallCodeStayApart(t *testing.T) {
	const sources = 1<<16 + 300
	f := newStatsFixture(t)
	for n := uint64(1); n <= sources; n++ {
		f.putNamed(n, tasklog.Source(fmt.Sprint("job-", n)), "load", stored.TaskMeta{})
	}
	f.putRun(&tasklog.Run{ID: "r", Session: "s65537", Source: "job-65537"}, 1)
	var file bytes.Buffer
	loaded := New(views.Store{}, f.Generation)
	f.checkpoint.Revision = f.revision
	if err := f.Save(&file); err != nil {
		t.Fatal(err)
	}
	if err := loadBytes(loaded, file.Bytes(), f.checkpoint); err != nil {
		t.Fatal(err)
	}

	for _, x := range []*Index{f.Index, loaded} {
		got, total := listed(t, x, "job-1", "job-257", "job-65537", "job-257", "absent")
		if !slices.Equal(got, []uint64{65537, 257, 1}) || total != 3 {
			t.Errorf("listed %v of %d", got, total)
		}
		for source, want := range map[tasklog.Source]int{"job-65537": 1, "job-1": 0, "absent": 0} {
			if _, total := x.latestRuns(&tasklog.RunFilter{Source: []tasklog.Source{source}}, &OriginFilter{}, nil); total != want {
				t.Errorf("%s has %d runs, want %d", source, total, want)
			}
		}
		stats, err := x.Stats(protocol.StatsRequest{By: tasklog.BySource, Limit: 1})
		if err != nil || stats.Groups[0].Key != "job-1" || stats.MoreGroups != sources-1 {
			t.Errorf("the totals are %+v, %v", stats, err)
		}
		var health tasklog.Health
		x.FillHealth(&health)
		if health.Sources != sources || health.Tasks[tasklog.StatusFailed] != sources {
			t.Errorf("the health is %+v", health)
		}
		if len(x.classCounts) != 1 {
			t.Errorf("a list without a source must add up %d counts", len(x.classCounts))
		}
	}
}

func TestASourceIsInTheLogWhileItHasATaskOrARun(t *testing.T) {
	f := newStatsFixture(t)
	f.putNamed(1, "etl", "load", stored.TaskMeta{Runs: []string{"unread"}})
	f.putNamed(2, "etl", "load", stored.TaskMeta{})
	f.putNamed(3, "ci", "build", stored.TaskMeta{})
	f.putRun(&tasklog.Run{ID: "r", Session: "s", Source: "cron"}, 1)
	check := func(request protocol.SourcesRequest, want string) {
		t.Helper()
		if list, err := f.Sources(request); err != nil || fmt.Sprint(list) != want {
			t.Errorf("%+v gave %v, %v; want %s", request, list, err, want)
		}
	}
	check(protocol.SourcesRequest{}, "{[{etl 2 0} {ci 1 0} {cron 0 1}] 3}")
	check(protocol.SourcesRequest{Prefix: "c", Limit: 1}, "{[{ci 1 0}] 2}")

	f.removeTask("s3", 3, f.revision+1)
	f.detachRun(f.runs["r"])
	check(protocol.SourcesRequest{}, "{[{etl 2 0}] 1}")
	if diff := cmp.Diff([]tasklog.Source{"", "ci", "cron"}, f.AbsentSources([]tasklog.Source{"cron", "etl", "ci", "", "ci"})); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTasksOfABuiltInSourceAreCopies(t *testing.T) {
	for source, want := range map[tasklog.Source]int{tasklog.SourceClaudeCode: 1, "etl": 3} {
		f := newStatsFixture(t)
		for n := uint64(1); n <= 3; n++ {
			f.putNamed(n, source, "load", stored.TaskMeta{CopyLikelihood: 1})
		}
		if _, total := listed(t, f.Index, source); total != want {
			t.Errorf("%s lists %d tasks, want %d", source, total, want)
		}
		f.removeTask("s1", 1, f.revision+1)
		if _, total := listed(t, f.Index, source); total != 2 || len(f.copies) != 0 {
			t.Errorf("without the first, %s lists %d tasks and has the links %v", source, total, f.copies)
		}
	}
}

// If an update visited every row with its name, this test would take minutes.
func TestANameMayRepeatInEverySession(t *testing.T) {
	const sessions = 40_000
	for _, source := range []tasklog.Source{"etl", tasklog.SourceExec} {
		f := newStatsFixture(t)
		for range 2 {
			for n := uint64(1); n <= sessions; n++ {
				f.putNamed(n, source, "load", stored.TaskMeta{})
			}
		}
		f.putNamed(7, source, "load", stored.TaskMeta{}) // the latest change is not the newest task
		f.removeTask("s39999", 39_999, f.revision+1)
		if _, total := listed(t, f.Index, source); total != sessions-1 {
			t.Errorf("%s lists %d tasks", source, total)
		}

		_, err := f.Task(t.Context(), "load")
		want := []string{
			`"load" fits more than one task; name one by its id:`,
			`  0000000000009c40  1970-01-01T11:06:40Z  failed     "load" from ` + string(source) + ` in session "s40000"`,
			`  0000000000009c3e  1970-01-01T11:06:38Z  failed     "load" from ` + string(source) + ` in session "s39998"`,
		}
		lines := strings.Split(fmt.Sprint(err), "\n")
		if len(lines) != maxCandidates+2 || !slices.Equal(lines[:3], want) || lines[maxCandidates+1] != "  and more" {
			t.Errorf("the error is %v", err)
		}
	}
}
