package terminal

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local)

// drawn returns what a coloured terminal of a width is sent.
func drawn(width int, draw func(*Printer)) string {
	var out strings.Builder
	draw(&Printer{out: &out, Interactive: true, color: true, Width: width, Now: func() time.Time { return now }})
	return out.String()
}

var colours = regexp.MustCompile(`\x1b\[\d*m`)

// taskWithText returns a task with the same text in every field that an agent can fill.
func taskWithText(text string) tasklog.Task {
	return tasklog.Task{
		ID: "0123456789abcdef", TaskID: text, Session: text, Kind: tasklog.KindWorkflow, Status: tasklog.StatusRunning,
		NativeType: text, NativeStatus: text, Title: text, Activity: text, Command: text, Model: text, Summary: text, Error: text,
		OutputFile: text, Parent: text, Aliases: []string{text}, Details: map[string]string{text: text},
		StartedAt: now.Add(-time.Minute), EarlierLives: []tasklog.Life{{Status: tasklog.StatusFailed, Summary: text}},
		Workflow: &tasklog.Workflow{
			Phases: []tasklog.Phase{{Index: 1, Title: text, State: tasklog.PhaseRunning}},
			Agents: []tasklog.Agent{{Index: 1, Phase: 1, Label: text, Model: text, State: tasklog.AgentRunning, PromptPreview: text, ResultPreview: text, Error: text}},
		},
	}
}

func TestAnyTextFitsAndStaysText(t *testing.T) {
	for _, text := range []string{
		"\x1b[2J\x1b]0;x\a\r\u009b1m\u202e\x00\xff", strings.Repeat("漢字と🙂 ", 60), strings.Repeat("x", 500), "two\nlines\tand a tab",
	} {
		task := taskWithText(text)
		for _, width := range []int{20, 40, 80, 200} {
			out := drawn(width, func(p *Printer) {
				p.Tasks([]tasklog.Task{task})
				p.Task(&task, Previews)
				p.Outcomes([]tasklog.Task{task})
				p.Runs([]tasklog.Run{{ID: text, Session: text, Source: tasklog.Source(text), Input: text, Signal: text, Labels: task.Details}})
				p.Event(&tasklog.Event{Type: tasklog.EventType(text), Task: text, Data: []byte(text)}, now)
			})
			for line := range strings.SplitSeq(out, "\n") {
				plain := colours.ReplaceAllString(line, "")
				if strings.ContainsFunc(plain, textfmt.IsControl) || display.String(plain) > width {
					t.Errorf("at width %d: %q", width, line)
				}
				if codes := colours.FindAllString(line, -1); codes != nil && codes[len(codes)-1] != resetStyle {
					t.Errorf("at width %d a colour runs on: %q", width, line)
				}
			}
		}
	}
}

func TestANarrowTableKeepsWhatMatters(t *testing.T) {
	tasks := []tasklog.Task{
		{TaskID: "w1", Kind: "workflow", Status: "running", Title: "Release", Activity: "Build: api", Background: true,
			StartedAt: now.Add(-95 * time.Second), Usage: tasklog.Usage{Tokens: new(int64(12345))}},
		{TaskID: "b1", Kind: "shell", Status: "ended", EndCause: "dropped", Finished: true, Title: "Run the whole test suite again", Background: true},
	}
	for width, want := range map[int]string{
		100: `TASK  KIND      STATUS           STARTED   ELAPSED  TOKENS  TITLE
w1    workflow  running          11:58:25    1m35s  12,345  Release · Build: api
b1    shell     ended (dropped)                             Run the whole test suite again
`,
		60: `TASK  KIND      STATUS           ELAPSED  TITLE
w1    workflow  running            1m35s  Release · Build: …
b1    shell     ended (dropped)           Run the whole tes…
`,
	} {
		if diff := cmp.Diff(want, colours.ReplaceAllString(drawn(width, func(p *Printer) { p.Tasks(tasks) }), "")); diff != "" {
			t.Errorf("at width %d: %s", width, diff)
		}
	}
}

func TestWrapLosesNothing(t *testing.T) {
	got := wrapLine("a short word, then-one-that-is-too-long-for-a-line 終わり", 16)
	if diff := cmp.Diff([]string{"a short word, ", "then-one-that-is", "-too-long-for-a-", "line 終わり"}, got); diff != "" {
		t.Error(diff)
	}
}
