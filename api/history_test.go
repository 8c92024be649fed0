package api_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const diskRecordings = "../testdata/claude-disk"

// importPaths imports files and folders one after another.
func importPaths(t *testing.T, log *logtest.Log, paths ...string) {
	t.Helper()
	recorder := ingest.NewRecorder(ingest.Config{JetStream: log.JS})
	for _, path := range paths {
		if _, err := recorder.Import(t.Context(), ingest.ImportConfig{Paths: []string{path}}); err != nil {
			t.Fatal(err)
		}
	}
}

func historyOf(t *testing.T, log *logtest.Log, task string, options api.HistoryOptions) []api.Step {
	t.Helper()
	var steps []api.Step
	for step, err := range log.Client.History(t.Context(), task, options) {
		if err != nil {
			t.Fatal(err)
		}
		steps = append(steps, step)
	}
	return steps
}

func seqsOf(steps []api.Step) []uint64 {
	var seqs []uint64
	for _, step := range steps {
		seqs = append(seqs, step.Event.Seq)
	}
	return seqs
}

// viewAt returns the view of a task at a point, or nil.
func viewAt(t *testing.T, log *logtest.Log, task *tasklog.Task, point tasklog.Point) *tasklog.Task {
	t.Helper()
	filter := tasklog.Filter{Session: task.Session, IDs: []string{task.ID}}
	list, err := log.Client.List(t.Context(), filter, api.ListOptions{At: point})
	if err != nil {
		t.Fatal(err)
	}
	if len(list.Tasks) == 0 {
		return nil
	}
	return &list.Tasks[0]
}

func TestHistoriesOfSessionsOnDiskFollowTheAgentsTime(t *testing.T) {
	skipRefoldsIfShort(t)
	t.Parallel()
	configs, _ := filepath.Glob(diskRecordings + "/*/config")
	if len(configs) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, config := range configs {
		streams, _ := filepath.Glob(filepath.Join(config, "../stream-*.jsonl"))
		t.Run(filepath.Base(filepath.Dir(config)), func(t *testing.T) { checkImportOrders(t, config, streams) })
	}
}

// checkImportOrders checks the histories of a session on disk: alone, before its streams and after them.
func checkImportOrders(t *testing.T, config string, streams []string) {
	orders := map[string][]string{"disk": {config}}
	if len(streams) > 0 {
		orders["disk first"] = slices.Concat([]string{config}, streams)
		orders["stream first"] = slices.Concat(streams, []string{config})
	}
	for name, paths := range orders {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := logtest.New(t)
			importPaths(t, log, paths...)
			checkHistories(t, log)
		})
	}
}

// checkHistories checks what must be true of the history of every task in a log.
func checkHistories(t *testing.T, log *logtest.Log) {
	t.Helper()
	for _, task := range log.Tasks() {
		task.SameAs = "" // Only the index links a copy to its original.
		steps := historyOf(t, log, task.ID, api.HistoryOptions{})
		if diff := cmp.Diff(&task, steps[len(steps)-1].Task); diff != "" {
			t.Errorf("the history of %s ends in another view:\n%s", task.TaskID, diff)
		}
		checkEndOfLog(t, log, &task)
		checkGoesForward(t, steps)
		checkSequences(t, log, &task, steps)
		checkChanges(t, log, &task)
		checkLives(t, log, &task)
		if task.Workflow != nil && task.EndCause == tasklog.EndReported {
			checkAgents(t, log, &task, steps)
		}
	}
}

// checkEndOfLog checks that a list as of the log's last sequence has the task's present view.
func checkEndOfLog(t *testing.T, log *logtest.Log, task *tasklog.Task) {
	t.Helper()
	options := api.ListOptions{At: tasklog.Point{Seq: log.Status().LastSeq}}
	list, err := log.Client.List(t.Context(), tasklog.Filter{Session: task.Session, Text: task.ID, All: true}, options)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]tasklog.Task{*task}, list.Tasks); diff != "" {
		t.Errorf("at the end of the log, %s has another view:\n%s", task.TaskID, diff)
	}
}

// checkGoesForward checks that no step takes back what the one before it showed.
func checkGoesForward(t *testing.T, steps []api.Step) {
	t.Helper()
	for i := 1; i < len(steps); i++ {
		before, after := steps[i-1].Task, steps[i].Task
		if before == nil || after == nil {
			t.Fatalf("the task does not exist at event %d or %d", steps[i-1].Event.Seq, steps[i].Event.Seq)
		}
		where := fmt.Sprintf("%s at event %d", after.TaskID, steps[i].Event.Seq)
		if steps[i].At.Before(steps[i-1].At) {
			t.Errorf("%s: time goes back from %v to %v", where, steps[i-1].At, steps[i].At)
		}
		if after.Life < before.Life || (after.Life == before.Life && before.Finished && !after.Finished) {
			t.Errorf("%s: %s in life %d follows %s in life %d", where, after.Status, after.Life, before.Status, before.Life)
		}
		if before.Workflow == nil || after.Life != before.Life {
			continue
		}
		for _, was := range before.Workflow.Agents {
			is := agentOf(after, was.Index)
			isEarlier := progressOf(is.State) < progressOf(was.State) && is.Attempt == was.Attempt
			if isEarlier || is.Attempt < was.Attempt {
				t.Errorf("%s: %s goes from %s in attempt %d to %q in attempt %d", where, was.Label, was.State, was.Attempt, is.State, is.Attempt)
			}
		}
	}
}

// agentOf returns an agent of a workflow, or the zero value.
func agentOf(task *tasklog.Task, index int) tasklog.Agent {
	for _, agent := range task.Workflow.Agents {
		if agent.Index == index {
			return agent
		}
	}
	return tasklog.Agent{}
}

// progressOf ranks the states of an agent. All finished states rank highest.
func progressOf(state tasklog.AgentState) int {
	if i := slices.Index([]tasklog.AgentState{"", tasklog.AgentQueued, tasklog.AgentRunning}, state); i >= 0 {
		return i
	}
	return 3
}

// checkSequences checks that the sequence of a step names that step, both as a point and as a place to resume.
// It does so for each step whose sequence is not just below that of the next.
func checkSequences(t *testing.T, log *logtest.Log, task *tasklog.Task, steps []api.Step) {
	t.Helper()
	for i, step := range steps {
		seq := step.Event.Seq
		if i+1 < len(steps) && steps[i+1].Event.Seq == seq+1 {
			continue
		}
		if diff := cmp.Diff(step.Task, viewAt(t, log, task, tasklog.Point{Seq: seq})); diff != "" {
			t.Errorf("at event %d, %s is not as its step has it:\n%s", seq, task.TaskID, diff)
		}
		rest := historyOf(t, log, task.ID, api.HistoryOptions{After: seq, OmitViews: true})
		if !slices.Equal(seqsOf(rest), seqsOf(steps[i+1:])) {
			t.Errorf("after event %d, %s has %v of %v", seq, task.TaskID, seqsOf(rest), seqsOf(steps))
		}
	}
}

// checkChanges checks the list that `show --why` prints.
func checkChanges(t *testing.T, log *logtest.Log, task *tasklog.Task) {
	t.Helper()
	timeline := history.Timeline{Task: task.TaskID}
	if _, err := history.At(t.Context(), eventlog.Open(log.JS), task.Session, tasklog.Point{}, timeline.Note); err != nil {
		t.Fatal(err)
	}
	var last history.Change
	var clock time.Time
	for _, change := range timeline.Changes {
		if change.Life < last.Life || (!change.At.IsZero() && change.At.Before(clock)) {
			t.Errorf("%s: the change at event %d is earlier than the one before it", task.TaskID, change.Event.Seq)
		}
		if change.At.After(clock) {
			clock = change.At
		}
		last = change
	}
	if last.Status != task.Status || last.Life != task.Life || last.EndCause != task.EndCause {
		t.Errorf("%s is %s in life %d, and its last change is to %s in life %d", task.TaskID, task.Status, task.Life, last.Status, last.Life)
	}
}

// checkLives checks that a task is at work in the middle of each life whose times are known.
func checkLives(t *testing.T, log *logtest.Log, task *tasklog.Task) {
	t.Helper()
	lives := append(slices.Clone(task.EarlierLives), tasklog.Life{StartedAt: task.StartedAt, EndedAt: task.EndedAt})
	for i, life := range lives {
		if life.StartedAt.IsZero() || !life.EndedAt.After(life.StartedAt) {
			continue
		}
		middle := life.StartedAt.Add(life.EndedAt.Sub(life.StartedAt) / 2)
		then := viewAt(t, log, task, tasklog.Point{Time: middle})
		if then == nil || then.Finished || then.Life != i+1 {
			t.Errorf("in the middle of life %d, at %v, %s is %+v", i+1, middle, task.TaskID, then)
		}
	}
}

// checkAgents checks that each agent of a workflow starts at its time, and that some step shows it running.
func checkAgents(t *testing.T, log *logtest.Log, task *tasklog.Task, steps []api.Step) {
	t.Helper()
	for _, agent := range task.Workflow.Agents {
		if agent.StartedAt.IsZero() || agent.Cached {
			continue
		}
		stateAt := func(at time.Time) tasklog.AgentState {
			return agentOf(viewAt(t, log, task, tasklog.Point{Time: at}), agent.Index).State
		}
		before, after := stateAt(agent.StartedAt.Add(-time.Millisecond)), stateAt(agent.StartedAt)
		if progressOf(before) > progressOf(tasklog.AgentQueued) || after != tasklog.AgentRunning {
			t.Errorf("%s of %s is %q before its start and %q at it", agent.Label, task.TaskID, before, after)
		}
		isRunning := func(step api.Step) bool {
			return step.Task.Workflow != nil && agentOf(step.Task, agent.Index).State == tasklog.AgentRunning
		}
		if !slices.ContainsFunc(steps, isRunning) {
			t.Errorf("no step of %s shows %s running", task.TaskID, agent.Label)
		}
	}
}

// skipRefoldsIfShort leaves a test that folds sessions hundreds of times out of the race detector's run. The fold has no
// concurrency, and such a test takes minutes there.
func skipRefoldsIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("folds sessions many times")
	}
}
