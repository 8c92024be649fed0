package demo

import (
	"io"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestShiftMovesTimesAndNothingElse(t *testing.T) {
	const frame = `{"startedAt":1800000000000,"timestamp":"2027-01-15T23:59:59.500Z","tokens":1001,"n":18000000000001,"text":"at 1800000000000"}`
	const want = `{"startedAt":1800000001500,"timestamp":"2027-01-16T00:00:01.000Z","tokens":1001,"n":18000000000001,"text":"at 1800000000000"}`
	if got := string(shift([]byte(frame), 1500*time.Millisecond)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// Played from long ago, every frame is due at once.
func TestRecordingsHappenWhenTheyArePlayed(t *testing.T) {
	l := logtest.New(t)
	start := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	files, _ := recordings.ReadDir("recordings")
	for _, file := range files {
		if path.Ext(file.Name()) != ".times" {
			continue
		}
		r, err := load(strings.TrimSuffix(file.Name(), ".times"), start)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := io.ReadAll(&player{ctx: t.Context(), recording: r})
		l.Import(string(text))
	}
	for _, task := range l.Tasks() {
		times := []time.Time{task.StartedAt, task.EndedAt, task.LastEventAt}
		if task.Life > 1 { // no frame says when a subagent woke, and this import is not live
			times[0] = task.EarlierLives[0].StartedAt
		}
		if task.Workflow != nil {
			for _, agent := range task.Workflow.Agents {
				times = append(times, agent.QueuedAt, agent.StartedAt)
			}
		}
		for _, at := range times {
			if after := at.Sub(start); after < -5*time.Second || after > 90*time.Second {
				t.Errorf("task %s has the time %v, and was played at %v", task.TaskID, at, start)
			}
		}
	}
	if task, err := l.Client.Get(t.Context(), Workflow); err != nil || len(task.Workflow.Agents) != 61 {
		t.Errorf("the workflow to open is %+v, %v", task, err)
	}
}
