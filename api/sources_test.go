package api_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

const failedJob = "started b1 is_backgrounded=true\nnotification b1 status=failed"

// sourceQuery asks a log with the session "s" about some sources, and returns how many items it found.
type sourceQuery func(t *testing.T, client *api.Client, sources []tasklog.Source) (found int, note string, err error)

func listQuery(options api.ListOptions) sourceQuery {
	return func(t *testing.T, client *api.Client, sources []tasklog.Source) (int, string, error) {
		list, err := client.List(t.Context(), tasklog.Filter{Session: "s", Source: sources}, options)
		if err != nil {
			return 0, "", err
		}
		return list.Total, list.Note, nil
	}
}

var sourceQueries = map[string]sourceQuery{
	"tasks":     listQuery(api.ListOptions{}),
	"by tokens": listQuery(api.ListOptions{Sort: api.ByTokens}),
	"the past":  listQuery(api.ListOptions{At: tasklog.Point{Seq: 3}}),
	"runs": func(t *testing.T, client *api.Client, sources []tasklog.Source) (int, string, error) {
		list, err := client.Runs(t.Context(), tasklog.RunFilter{Source: sources}, api.ListOptions{})
		if err != nil {
			return 0, "", err
		}
		return list.Total, list.Note, nil
	},
	"stats": func(t *testing.T, client *api.Client, sources []tasklog.Source) (int, string, error) {
		stats, err := client.Stats(t.Context(), tasklog.Filter{Source: sources}, api.StatsOptions{By: tasklog.BySource})
		if err != nil {
			return 0, "", err
		}
		return len(stats.Groups), stats.Note, nil
	},
	"endings": func(t *testing.T, client *api.Client, sources []tasklog.Source) (int, string, error) {
		list, err := client.Endings(t.Context(), tasklog.Filter{Source: sources}, api.EndingsOptions{})
		if err != nil {
			return 0, "", err
		}
		return len(list.Endings), list.Note, nil
	},
}

func TestEveryListSaysWhichSourcesTheLogHas(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.OpenAs("etl", agenttest.Frames("s", failedJob))
	log.Import(agenttest.Frames("other", failedJob))
	const present = `the sources "claude-code", "etl"`
	for name, query := range sourceQueries {
		for _, c := range []struct {
			sources       []tasklog.Source
			found         int
			note, refusal string
		}{
			{sources: []tasklog.Source{"etl"}, found: 1},
			{sources: []tasklog.Source{"lich"}, note: `the log has nothing from the source "lich" yet; it has ` + present},
			{sources: []tasklog.Source{"etl", "lich"}, found: 1, note: `the log has nothing from the source "lich" yet; it has ` + present},
			{sources: []tasklog.Source{"etl", "lich", "elt"}, refusal: `the log has nothing from the source "elt"; it has ` + present},
			{sources: []tasklog.Source{"ETL"}, refusal: `"ETL" is not a source, whose name must match [a-z][a-z0-9-]{0,31}; the log has ` + present},
		} {
			found, note, err := query(t, log.Client, c.sources)
			isRefused := errors.Is(err, api.ErrInvalid) && err.Error() == c.refusal
			if found != c.found || note != c.note || (c.refusal != "") != isRefused || (err != nil && !isRefused) {
				t.Errorf("%s of %q: found %d, with the note %q and the error %v", name, c.sources, found, note, err)
			}
		}
	}
}

func TestAMessageNamesOnlyTheLargestSources(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	misspelt := tasklog.Filter{Source: []tasklog.Source{"elt"}}
	if _, err := log.Client.List(t.Context(), misspelt, api.ListOptions{}); !strings.HasSuffix(fmt.Sprint(err), "it has no sources") {
		t.Errorf("an empty log gave %v", err)
	}
	for i := 10; i < 35; i++ {
		log.OpenAs(tasklog.Source(fmt.Sprint("job-", i)), agenttest.Frames(fmt.Sprint(i), "started b1"))
	}
	log.OpenAs("large", agenttest.Frames("s", "started b1\nstarted b2"))
	_, err := log.Client.List(t.Context(), misspelt, api.ListOptions{})
	if text := fmt.Sprint(err); !strings.Contains(text, `it has the sources "large", "job-10", `) || !strings.HasSuffix(text, `"job-28" and 6 more`) {
		t.Errorf("got %v", err)
	}
}

func TestAWatchWaitsForASource(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	filter := tasklog.Filter{Source: []tasklog.Source{"etl"}}
	const note = `the log has nothing from the source "etl" yet; it has no sources`
	list, err := log.Client.List(t.Context(), filter, api.ListOptions{AwaitSources: true})
	if err != nil || list.Note != note {
		t.Fatalf("got %+v, %v", list, err)
	}
	for change, err := range log.Client.Watch(t.Context(), filter, list.Cursor) {
		if err != nil {
			t.Fatal(err)
		}
		if change.Task != nil {
			if change.Task.Source != "etl" {
				t.Errorf("got a task from %s", change.Task.Source)
			}
			break
		}
		if change.Type != tasklog.ChangeSynced || change.Note != note {
			t.Fatalf("got %+v", change)
		}
		log.Import(agenttest.Frames("other", failedJob))
		log.OpenAs("etl", agenttest.Frames("s", failedJob))
	}

	for _, err = range log.Client.Watch(t.Context(), tasklog.Filter{Source: []tasklog.Source{"E T L"}}, "") {
		break
	}
	if !errors.Is(err, api.ErrInvalid) {
		t.Errorf("a watch for a name that no source can have gave %v", err)
	}
}
