package ingest_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

func recording(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../testdata/claude/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func head(text string, lines int) string {
	return strings.Join(slices.Collect(strings.Lines(text))[:lines], "")
}

// events returns the log's events, after checking each run's ordinals and chain.
func events(t *testing.T, log *logtest.Log) (all []tasklog.Event) {
	t.Helper()
	last := map[string]tasklog.Event{}
	for e, err := range log.Client.Replay(t.Context(), api.ReplayOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if e.Type.FromService() {
			continue
		}
		if before := last[e.Run]; e.Ordinal != before.Ordinal+1 || e.Chain != eventlog.Chain(before.Chain, &e) {
			t.Fatalf("event %d does not follow event %d of its run", e.Seq, before.Seq)
		}
		all = append(all, e)
		last[e.Run] = e
	}
	return all
}

func framesOf(events []tasklog.Event) (data []string) {
	for _, e := range events {
		if e.Type == tasklog.EventFrame {
			data = append(data, string(e.Data))
		}
	}
	return data
}

func TestAFileThatGrowsAddsOnlyItsTail(t *testing.T) {
	t.Parallel()
	text := recording(t, "agent-nested")
	whole, grown := logtest.New(t), logtest.New(t)
	want := whole.Import(text)
	stored := 0
	// The cuts fall anywhere, in the middle of lines too.
	for size := 4000; size < len(text); size += 1777 {
		stored += grown.Import(text[:size]).Stored
	}
	stored += grown.Import(text).Stored

	if stored != want.Stored {
		t.Errorf("stored %d frames in all, want %d", stored, want.Stored)
	}
	if diff := cmp.Diff(framesOf(events(t, whole)), framesOf(events(t, grown))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(whole.Tasks(), grown.Tasks()); diff != "" {
		t.Error(diff)
	}
	if run, err := grown.Client.Run(t.Context(), want.Runs[0]); err != nil || run.Unreadable != 0 {
		t.Errorf("lines that are whole by now still count as unreadable: %+v, %v", run, err)
	}
}

func TestTheSameInputInAnyFormAddsNothing(t *testing.T) {
	t.Parallel()
	log, text := logtest.New(t), recording(t, "workflow-retry")
	first := log.Import(text)
	count := len(events(t, log))
	for name, again := range map[string]string{
		"the same":        text,
		"an earlier copy": head(text, 12),
		"with timestamps": "12:00:00 " + strings.ReplaceAll(text, "\n", "\r\nwarning: slow\r\n12:00:01 "),
		"as an array":     "[\n" + strings.ReplaceAll(strings.TrimSpace(strings.ReplaceAll(text, `,"uuid":`, " ,\t\"uuid\": ")), "\n", ",\n") + "\n]",
	} {
		report := log.Import(again)
		if report.Stored != 0 || report.Known == 0 || !slices.Equal(report.Runs, first.Runs) || len(events(t, log)) != count {
			t.Errorf("%s: %+v", name, report)
		}
	}
}

func TestARewrittenInputIsReported(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(agenttest.Frames("s", "init\nstarted b1\nnotification b1 status=failed\nresult"))
	count := len(events(t, log))
	for name, script := range map[string]string{
		"as long": "init\nstarted b1\nnotification b1 status=completed\nresult",
		"longer":  "init\nstarted b1\nnotification b1 status=completed\nresult\nstarted b2",
		"shorter": "init\nstarted b2",
	} {
		_, err := ingest.Import(t.Context(), log.JS, strings.NewReader(agenttest.Frames("s", script)), ingest.Options{})
		if !errors.Is(err, ingest.ErrRewritten) || len(events(t, log)) != count {
			t.Errorf("%s: got %v and %d events, want ErrRewritten and %d", name, err, len(events(t, log)), count)
		}
	}
}

// A batch is built before the one in flight is stored, so it must know what became of that one.
func TestAnInputIsComparedWithTheLogAcrossBatches(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	const some, many = stream.DefaultMaxBatch / 2, 3 * stream.DefaultMaxBatch
	progress := func(task string, count int) string {
		return agenttest.Frames("s", "init\n"+strings.Repeat("progress "+task+"\n", count-1))
	}
	log.Import(progress("a1", some))
	_, err := ingest.Import(t.Context(), log.JS, strings.NewReader(progress("a2", many)), ingest.Options{})
	if stored := len(framesOf(events(t, log))); !errors.Is(err, ingest.ErrRewritten) || stored != some {
		t.Errorf("a rewritten input gave %v, and left %d frames", err, stored)
	}
	report := log.Import(progress("a1", many))
	if stored := len(framesOf(events(t, log))); report.Known != some || report.Stored != many-some || stored != many {
		t.Errorf("a grown input gave %+v, and left %d frames", report, stored)
	}
}

func TestRacingImportersStoreEachFrameOnce(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	text := agenttest.Frames("s", strings.Repeat("progress a1\n", 2500))
	var importers sync.WaitGroup
	for range 4 {
		js := log.Connect()
		importers.Go(func() {
			if _, err := ingest.Import(t.Context(), js, strings.NewReader(text), ingest.Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	importers.Wait()
	all := events(t, log)
	if got := strings.Join(framesOf(all), "\n") + "\n"; got != text || len(all) != 2502 {
		t.Errorf("the log has %d events, and its frames are the input's: %t", len(all), got == text)
	}
}

func TestOnlyWhatViewsNeedIsStored(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(recording(t, "agent-nested"))
	stored := strings.Join(framesOf(events(t, log)), "\n")
	// The model's prose, a turn's answer, and a call that never became a task.
	for _, private := range []string{"Started.", `"result":`, "echo one"} {
		if strings.Contains(stored, private) {
			t.Errorf("%q is in the log", private)
		}
	}
	shell, err := log.Client.Get(t.Context(), "bxu0s8msw")
	if err != nil || shell.Command != "sleep 7; echo built" || shell.Parent != "ab7c04f4dc4379e3d" || shell.StartedAt.IsZero() {
		t.Errorf("the launching call did not reach the view: %+v, %v", shell, err)
	}
}

// A run's id and digest may change only together, by a new revision of the dialect. If a digest changes alone,
// files that an earlier release recorded will look rewritten.
func TestRunIDsAndInputDigestsAreThoseOfTheRevision(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	for _, name := range []string{"agent-nested", "clear", "bash-backgrounded-timeout", "agent-resumed"} {
		log.Import(recording(t, name))
	}
	var got []string
	for _, e := range events(t, log) {
		if e.Type == tasklog.EventRunClosed {
			got = append(got, fmt.Sprintf("%s %d %.16s", e.Run, e.InputPosition, e.InputDigest))
		}
	}
	want := []string{
		"c2837832fd36fff0 33 2e4b968b6fd5a439",
		"c8502b801d3c4b4e 14 6ad9e12c4525bc1a",
		"8ba9fba975b4371c 11 8e97d43aaac123d5",
		"d231312979a0120c 23 ef93af5056cf5387",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestProcessesInOneFileAreRunsOfTheirOwn(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	first, second := recording(t, "clear"), recording(t, "bash-fail")
	both := log.Import(first + second)
	if again := log.Import(second); len(both.Runs) != 2 || again.Stored != 0 || again.Runs[0] != both.Runs[1] {
		t.Errorf("together %+v, and the second alone %+v", both, again)
	}
	// Both processes use the same ids for their calls.
	if task, err := log.Client.Get(t.Context(), "byq3wopp0"); err != nil || task.Command == "" {
		t.Errorf("the second run's task lacks its launching call: %+v, %v", task, err)
	}
}

func TestLargeFramesAreStoredWholeUpToTheCap(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves 100 MB")
	}
	t.Parallel()
	log := logtest.New(t)
	sized := func(task string, size int) string {
		start := `{"type":"system","subtype":"task_notification","status":"completed","session_id":"s","task_id":"` + task + `","summary":"`
		return start + strings.Repeat("x", size-len(start)-2) + `"}`
	}
	largest := sized("a1", frames.MaxSize)
	deep := `{"type":"system","subtype":"task_started","task_id":"a3","x":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}"
	text := agenttest.Frames("s", strings.Join([]string{"init", largest, sized("a2", frames.MaxSize+1), deep, "started b1"}, "\n"))
	report := log.Import(text)

	if !slices.Contains(framesOf(events(t, log)), largest) {
		t.Error("the largest frame is not in the log as it was")
	}
	run, err := log.Client.Run(t.Context(), report.Runs[0])
	if err != nil || run.Refused != 2 || report.Unusable != 2 || !strings.Contains(report.Notes[0], "line 3 was refused: larger than 32 MiB") {
		t.Errorf("run %+v, report %+v, %v", run, report, err)
	}
	tasks := log.Tasks()
	if len(tasks) != 2 || tasks[0].TaskID != "b1" || len(tasks[1].Summary) < frames.MaxSize-200 {
		t.Errorf("got %d tasks", len(tasks))
	}
}

func TestInputWithoutFramesSaysWhatItHeld(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	for input, want := range map[string]string{
		"":                        "the input is empty",
		"Done. All tests pass.\n": `1 text line (the first starts "Done. All tests pass.")`,
		`{"level":"info"}`:        `1 JSON object (the first has the keys "level")`,
		"{\x00\"\x00a\x00\"\x00":  "UTF-16 without a byte order mark",
		`{"type":"result","session_id":"s","uuid":"u"}`: "`claude --output-format json` prints",
	} {
		_, err := ingest.Import(t.Context(), log.JS, strings.NewReader(input), ingest.Options{})
		if !errors.Is(err, ingest.ErrNoFrames) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", input, err, want)
		}
	}
	if all := events(t, log); all != nil {
		t.Errorf("stored %+v", all)
	}
}

func TestRecordPublishesEachFrameAsItArrives(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	reader, writer := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := ingest.Record(t.Context(), log.JS, reader, ingest.Options{Labels: map[string]string{"ci": "yes"}})
		done <- err
	}()
	fmt.Fprint(writer, agenttest.Frames("s", "init\nstarted b1 is_backgrounded=true"))
	logtest.Until(t, "the task shows", func() bool { return len(log.Tasks()) == 1 })
	if task := log.Tasks()[0]; task.Status != tasklog.StatusRunning || task.StartedAt.IsZero() {
		t.Errorf("while the input is open: %+v", task)
	}
	writer.Close()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	list, err := log.Client.List(t.Context(), tasklog.Filter{Labels: map[string]string{"ci": "yes"}}, api.ListOptions{})
	if err != nil || len(list.Tasks) != 1 || list.Tasks[0].EndCause != tasklog.EndRunClosed || list.Tasks[0].EndedAt.IsZero() {
		t.Errorf("after its end: %+v, %v", list, err)
	}
}
