package fold_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// foldOpen folds a script, and checks that a session which is saved and restored after each event ends the same.
//
// A line is a run's name and then a frame's members, or one of the words "eof", "exit" and "lost".
// The source of a run is its name without the last character.
func foldOpen(t *testing.T, script string) *fold.Session {
	t.Helper()
	whole, restored := fold.NewSession("s"), fold.NewSession("s")
	records := map[string]fold.Record{}
	ordinals := map[string]uint64{}
	for line := range strings.Lines(strings.TrimSpace(script)) {
		run, what, _ := strings.Cut(strings.TrimSpace(line), " ")
		event := tasklog.Event{Session: "s", Run: run, Type: tasklog.EventRunClosed, Data: []byte("{}")}
		switch what {
		case "eof":
		case "exit":
			event.Data = []byte(`{"exit_code":0}`)
		case "lost":
			event.Type = tasklog.EventRunLost
		default:
			event = eventlog.NewEvent(eventlog.RunOf(&event), tasklog.EventFrame, fmt.Appendf(nil, `{"source":%q,%s}`, run[:len(run)-1], what))
			event.Dialect = "open"
			event.Task = wire.Peek(event.Data, "task")
			event.Live = true
		}
		if !event.Type.FromService() {
			ordinals[run]++
		}
		event.Ordinal = ordinals[run]

		whole.Apply(&event)
		restored.Apply(&event)
		for _, record := range restored.Save() {
			records[record.Key] = record
		}
		var err error
		restored, err = fold.Restore("s", slices.Collect(maps.Values(records)))
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, want := codec.MustMarshal(restored.TaskRecords()), codec.MustMarshal(whole.TaskRecords()); string(got) != string(want) {
		t.Errorf("a restored session has\n%s\nand not\n%s", got, want)
	}
	return whole
}

// describeOpen lists each task with its lives, and each run with its status.
func describeOpen(session *fold.Session) string {
	var words []string
	for _, task := range session.Tasks() {
		words = append(words, fmt.Sprintf("%s/%s:", task.Source, task.TaskID))
		for _, life := range append(task.EarlierLives, task.LatestLife()) {
			if life.Status == tasklog.StatusEnded {
				words = append(words, string(life.EndCause))
			} else {
				words = append(words, string(life.Status))
			}
		}
	}
	for _, id := range session.View().Runs {
		words = append(words, id+"="+string(session.Run(id).Status))
	}
	return strings.Join(words, " ")
}

func TestOpenFramesGiveLives(t *testing.T) {
	for _, test := range []struct{ name, script, want string }{
		{"a live status after a result opens the next life", `
			a1 "task":"t","status":"failed"
			a1 "task":"t","status":"pending"
			a1 "task":"t","status":"running"
			a1 "task":"t","status":"completed"
			a2 "task":"t","status":"waiting"`,
			"a/t: failed completed waiting a1=open a2=open"},
		{"nothing else changes a result", `
			a1 "task":"t","status":"completed","kind":"shell","exit_code":1
			a1 "task":"t","status":"failed"
			a1 "task":"t","activity":"late"
			a1 "live":["t"]
			a1 "live":[]`,
			"a/t: completed a1=open"},
		{"only a task that was listed is dropped", `
			a1 "task":"unlisted"
			a1 "task":"paused","status":"paused","live":["paused","gone","back","late"]
			a1 "live":[]
			a1 "task":"late","status":"failed","live":["back"]`,
			"a/unlisted: running a/paused: paused a/gone: dropped a/back: running a/late: failed a1=open"},
		{"a retry changes nothing, even after the close", `
			a1 "id":"1","task":"t","status":"running"
			a1 "id":"2","task":"t","status":"failed"
			a1 "id":"3","task":"u","close":true
			a1 "id":"1","task":"t","status":"running"`,
			"a/t: failed a/u: run_closed a1=closed"},
		{"a close that is retried late does not close again", `
			a1 "id":"1","close":true
			a1 "id":"2","task":"t"
			a1 "id":"1","close":true`,
			"a/t: running a1=open"},
		{"a run that only repeats another still closes", `
			a1 "id":"1","task":"t","status":"failed"
			a1 "id":"2","close":true
			a2 "id":"1","task":"t","status":"failed"
			a2 "id":"2","close":true`,
			"a/t: failed a1=closed a2=closed"},
		{"what a close ended stays ended", `
			a1 "live":["idle","again","listed","late"],"close":true
			a1 "task":"again","status":"running"
			a1 "task":"late","status":"completed","live":["listed"]`,
			"a/idle: run_closed a/again: run_closed running a/listed: run_closed running a/late: completed a1=open"},
		{"an exit is as final as a close, and the end of a file is not", `
			a1 "task":"t"
			a1 exit
			a2 "task":"t","status":"running"
			a2 eof
			a3 "task":"t","status":"running"`,
			"a/t: run_closed running a1=closed a2=closed a3=open"},
		{"a new frame revives a lost run", `
			a1 "task":"t","lost_after_ms":1000
			a1 lost
			a1 "id":"1"`,
			"a/t: running a1=open"},
		{"sources share neither ids nor tasks", `
			a1 "id":"1","task":"t","status":"running","live":["t"]
			b1 "id":"1","task":"t","status":"failed"
			b1 "id":"2","live":[],"close":true`,
			"a/t: running b/t: failed a1=open b1=closed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := describeOpen(foldOpen(t, test.script)); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestAgentsAreMergedInAnyOrder(t *testing.T) {
	session := foldOpen(t, `
		a1 "task":"t","workflow":{"agents":[{"index":6,"label":"f"},{"index":2,"label":"old"}]}
		a1 "task":"t","workflow":{"agents":[{"index":7,"label":"g"},{"index":4,"label":"old"},{"index":1,"label":"a"},{"index":4,"label":"d"}]}
		a1 "task":"t","workflow":{"agents":[{"index":2,"label":"b"},{"index":3,"label":"c"},{"index":5,"label":"e"},{"index":6}]}`)
	labels := ""
	for _, agent := range session.TaskByID("t").Workflow.Agents {
		labels += agent.Label
	}
	if labels != "abcdefg" {
		t.Errorf("the agents are %q", labels)
	}
}

func TestAnOpenFrameIsAPatch(t *testing.T) {
	session := foldOpen(t, `
		a1 "task":"t","status":"pending","title":"Old","background":false,"error":"old","time":"2026-01-02T03:00:00Z"
		a1 "task":"t","status":"running","title":"New","parent":"p","usage":{"tokens":5,"tool_uses":1},"time":"2026-01-02T03:00:01Z"
		a1 "task":"t","workflow":{"phases":[{"index":1}],"agents":[{"index":1,"phase":1,"label":"eu"}]},"time":"2026-01-02T03:00:02Z"
		a1 "task":"t","workflow":{"agents":[{"index":1,"state":"done"}]},"title":"","time":"2026-01-02T03:00:02Z"
		a1 "task":"t","status":"failed","error":"new","exit_code":2,"usage":{"tokens":7},"time":"2026-01-02t03:00:03z"
		a1 "task":"t","status":"completed","error":"of another outcome","time":"2026-01-02T03:00:04Z"
		a1 "task":"t","summary":"late","time":"2026-01-02T03:00:04Z"
		a2 "task":"plain"`)
	task := session.TaskByID("t")
	want := `{"id":"` + task.ID + `","task_id":"t","session":"s","run":"a1","source":"a","kind":"workflow","title":"New","status":"failed",` +
		`"end_cause":"reported","finished":true,"settled":true,"background":false,"ambient":false,"started_at":"2026-01-02T03:00:01Z",` +
		`"ended_at":"2026-01-02T03:00:03Z","last_event_at":"2026-01-02T03:00:04Z","usage":{"tokens":7,"tool_uses":1},"summary":"late",` +
		`"error":"new","exit_code":2,"parent":"p","life":1,` +
		`"workflow":{"phases":[{"index":1,"state":"done"}],"agents":[{"index":1,"phase":1,"label":"eu","state":"done"}]}}`
	if got := codec.MustMarshal(task); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if plain := session.TaskByID("plain"); !plain.Background || plain.Kind != tasklog.KindOther || plain.StartedAt.IsZero() {
		t.Errorf("the defaults are %+v", plain)
	}
}
