package supervise

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// memorySink keeps the events that it is given, and the opening of their run.
type memorySink struct {
	opening tasklog.Event
	events  []tasklog.Event
}

func (s *memorySink) Put(step appender.Step) error {
	s.opening = step.Recording.Opening
	s.events = append(s.events, step.Events...)
	return nil
}

func (s *memorySink) ofType(eventType tasklog.EventType) []tasklog.Event {
	return slices.DeleteFunc(slices.Clone(s.events), func(e tasklog.Event) bool { return e.Type != eventType })
}

func dataOf[T any](t *testing.T, event tasklog.Event) (data T) {
	t.Helper()
	if err := codec.Unmarshal(event.Data, &data); err != nil {
		t.Fatal(err)
	}
	return data
}

func TestJournalCutsTextsAfterRedaction(t *testing.T) {
	const secret, mask = "a-whole-secret", "***"
	options := decode.Options{Redact: func(_ *source.Dialect, frame []byte) ([]byte, bool) {
		return bytes.ReplaceAll(frame, []byte(secret), []byte(mask)), bytes.Contains(frame, []byte(secret))
	}}
	text := func(size int) string { return strings.Repeat("x", size) }
	for _, test := range []struct {
		name        string
		given, want exec.Frame
		redacted    bool
	}{
		{
			name:  "short texts",
			given: exec.Frame{Title: "Build", Command: "make", Output: "ok"},
			want:  exec.Frame{Title: "Build", Command: "make", Output: "ok"},
		},
		{
			name:  "long title and command",
			given: exec.Frame{Title: text(maxCommandSize + 1), Command: text(maxCommandSize + 1)},
			want:  exec.Frame{Title: text(maxCommandSize) + "…", Command: text(maxCommandSize) + "…"},
		},
		{
			name:  "colours and redrawn lines",
			given: exec.Frame{Output: "\x1b[31mred\x1b[m\n10%\r100%\n"},
			want:  exec.Frame{Output: "red\n100%"},
		},
		{
			name:  "many lines of output",
			given: exec.Frame{Output: "first" + strings.Repeat("\nline", maxOutputLines)},
			want:  exec.Frame{Output: "…" + strings.Repeat("\nline", maxOutputLines)},
		},
		{
			name:  "one long line of output",
			given: exec.Frame{Output: "first" + text(maxOutputSize)},
			want:  exec.Frame{Output: "…" + text(maxOutputSize)},
		},
		{
			name:  "an answer replaces the output",
			given: exec.Frame{Output: "frames", Answer: text(3 * maxAnswerSize)},
			want:  exec.Frame{Answer: text(maxAnswerSize) + "…"},
		},
		{
			name:     "a secret across the cut in an answer",
			given:    exec.Frame{Answer: text(maxAnswerSize-5) + secret},
			want:     exec.Frame{Answer: text(maxAnswerSize-5) + mask},
			redacted: true,
		},
		{
			name:     "a secret across the cut in the output",
			given:    exec.Frame{Output: secret + text(maxOutputSize-5)},
			want:     exec.Frame{Output: mask + text(maxOutputSize-5)},
			redacted: true,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			var sink memorySink
			test.given.Type = exec.Ended
			newJournal(&sink, "x1", options).write(test.given)
			events := sink.ofType(tasklog.EventFrame)
			if len(events) != 1 || events[0].Redacted != test.redacted {
				t.Fatalf("the frames are %.100v", events)
			}
			frame := dataOf[exec.Frame](t, events[0])
			got := exec.Frame{Title: frame.Title, Command: frame.Command, Output: frame.Output, Answer: frame.Answer}
			if got != test.want {
				t.Errorf("got %+.60v, want %+.60v", got, test.want)
			}
		})
	}
}

func TestJournalStoresOneStoppableRun(t *testing.T) {
	var sink memorySink
	journal := newJournal(&sink, "x1", decode.Options{Opened: stored.Opened{Host: "builder"}})
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.FixedZone("east", 3600))
	journal.write(exec.Frame{Type: exec.Started, At: at})
	journal.close(stored.Closed{ExitCode: new(3)})

	wantOpened := stored.Opened{Source: tasklog.SourceExec, Host: "builder", CanStop: true}
	if got := dataOf[stored.Opened](t, sink.opening); !reflect.DeepEqual(got, wantOpened) {
		t.Errorf("the run was opened with %+v", got)
	}
	if len(sink.events) != 2 {
		t.Fatalf("the events are %+v", sink.events)
	}
	wantFrame := exec.Frame{Type: exec.Started, Session: journal.session, Task: "x1", At: at.UTC()}
	if got := dataOf[exec.Frame](t, sink.events[0]); got != wantFrame {
		t.Errorf("the frame is %+v", got)
	}
	if got := dataOf[stored.Closed](t, sink.events[1]); got.ExitCode == nil || *got.ExitCode != 3 {
		t.Errorf("the run was closed with %+v", got)
	}
}

func TestAgentReader(t *testing.T) {
	tasks := agenttest.Frames("s", "started b1\nstarted b2")
	result := func(answer string) string {
		return `{"type":"result","subtype":"success","session_id":"s","result":"` + answer + `"}` + "\n"
	}
	for _, test := range []struct {
		name, output, answer string
		tasks                []string
	}{
		{name: "no output"},
		{name: "plain text", output: "ok\nPASS\n"},
		{name: "another program's JSON", output: `{"type":"result","result":"42"}` + "\n{broken\n"},
		{name: "an agent without an answer", output: tasks, tasks: []string{"b1", "b2"}},
		{name: "an agent after other text", output: "starting\n" + tasks + result("done"), answer: "done", tasks: []string{"b1", "b2"}},
		{name: "several answers", output: result("first") + result("second") + result(""), answer: "second"},
		{name: "an answer without a newline", output: strings.TrimSpace(result("done")), answer: "done"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var sink memorySink
			reader := newAgentReader(&sink, "x1", decode.Options{})
			for part := range slices.Chunk([]byte(test.output), 7) {
				reader.write(part)
			}
			if answer := reader.close(stored.Closed{}); answer != test.answer {
				t.Errorf("the answer is %q, want %q", answer, test.answer)
			}
			var recorded []string
			for _, event := range sink.events {
				if event.Task != "" {
					recorded = append(recorded, event.Task)
				}
			}
			if !slices.Equal(recorded, test.tasks) {
				t.Fatalf("the tasks are %q, want %q", recorded, test.tasks)
			}
			if len(recorded) == 0 {
				return
			}
			parent := dataOf[stored.Opened](t, sink.opening).Parent
			if closes := len(sink.ofType(tasklog.EventRunClosed)); parent != "x1" || closes != 1 {
				t.Errorf("the run has the parent %q and %d closes", parent, closes)
			}
		})
	}
}
