package api_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// supersede stores events as runs that supersede their own, as a later release does when it reads an input again.
func supersede(t *testing.T, log *logtest.Log, events []tasklog.Event) {
	t.Helper()
	positions := map[string]*eventlog.Position{}
	var msgs []*nats.Msg
	for _, event := range events {
		if positions[event.Run] == nil {
			positions[event.Run] = &eventlog.Position{}
			event.Data = codec.MustMarshal(stored.Opened{Source: tasklog.SourceClaudeCode, Supersedes: []string{event.Run}})
		}
		position := positions[event.Run]
		event.Run = "ffff" + event.Run[4:]
		eventlog.Link(position, &event, stored.InputOf(&event))
		msgs = append(msgs, eventlog.Encode(&event, stream.MaxData(log.JS.Conn()))...)
	}
	if _, err := stream.Commit(t.Context(), log.JS, msgs); err != nil {
		t.Fatal(err)
	}
}

func TestRunsThatAreReadAgainAddNoSteps(t *testing.T) {
	skipRefoldsIfShort(t)
	t.Parallel()
	for _, name := range []string{"workflow-retry/config", "agent-nested/config", "sigkill/config", "agent-nested/stream-1.jsonl"} {
		t.Run(name, func(t *testing.T) {
			log := logtest.New(t)
			importPaths(t, log, diskRecordings+"/"+name)
			before := map[string][]uint64{}
			for _, task := range log.Tasks() {
				before[task.ID] = seqsOf(framesOf(historyOf(t, log, task.ID, api.HistoryOptions{})))
			}
			var events []tasklog.Event
			for event, err := range log.Client.Replay(t.Context(), api.ReplayOptions{}) {
				if err != nil {
					t.Fatal(err)
				}
				events = append(events, event)
			}
			supersede(t, log, events)

			checkHistories(t, log)
			for id, want := range before {
				if got := seqsOf(framesOf(historyOf(t, log, id, api.HistoryOptions{}))); !slices.Equal(got, want) {
					t.Errorf("task %s has the events %v, want %v", id, got, want)
				}
			}
		})
	}
}

func TestTheCloseOfASupersededRunEndsNoTaskThatGoesOn(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	agent := agenttest.Agent{Session: "s"}
	start := agent.Frames("init\nstarted b1 written_at=2020-01-01T10:00:00Z") +
		`{"type":"system","subtype":"task_progress","task_id":"b1","session_id":"s"}` + "\n"
	log.Import(start)
	supersede(t, log, logtest.Events(t, start+agent.Frames("notification b1 status=failed written_at=2020-01-01T11:00:00Z"), ingest.Options{}))

	checkHistories(t, log)
	var got []string
	for _, step := range historyOf(t, log, "b1", api.HistoryOptions{}) {
		got = append(got, step.At.Format("15:04 ")+string(step.Task.Status))
	}
	if diff := cmp.Diff("10:00 running, 10:00 running, 11:00 failed", strings.Join(got, ", ")); diff != "" {
		t.Error(diff)
	}
}
