package codex_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

func TestASubagentSpendsOnlyItsOwnCalls(t *testing.T) {
	for name, calls := range map[string]int64{
		"0.144.0-code-agent-inherits": 1, "0.177.3-code-agent-inherits-busy": 1, "0.177.3-code-agent-follow-up": 3,
	} {
		texts := rollouts(t, name)
		got := foldEvents(decode(t, ingest.Options{OmitContent: true}, texts[len(texts)-1])).tasks[0].Spent
		if want := (tasklog.Spent{Input: 600 * calls, CacheRead: 400 * calls, Output: 10 * calls}); got == nil || *got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

// count returns a line with the thread's total and the latest response's, each of which is all input.
func count(total, last int) string {
	const figures = `{"input_tokens":%[1]d,"output_tokens":0,"total_tokens":%[1]d}`
	return "token_count info.total_token_usage=" + fmt.Sprintf(figures, total) + " info.last_token_usage=" + fmt.Sprintf(figures, last)
}

func decodeChild(t *testing.T, lines []string) []tasklog.Event {
	t.Helper()
	script := "codex session_meta id=kid parent=s\ncodex task_started turn_id=t1\ncodex " + strings.Join(lines, "\ncodex ")
	return decode(t, ingest.Options{}, agenttest.Frames("s", script))
}

func TestCountsThatNoRecordingHas(t *testing.T) {
	const (
		absent = -1
		call   = "function_call name=lookup"
		end    = "task_complete"
		next   = "task_started turn_id=t2"
	)
	for name, test := range map[string]struct {
		lines []string
		want  int64
	}{
		"a count is repeated":      {[]string{count(105, 5), count(105, 5), count(112, 7), end}, 12},
		"a count is missing":       {[]string{count(5, 5), count(20, 7), end}, 20},
		"the total is reset":       {[]string{count(9, 9), end, next, count(2, 2), end}, 11},
		"a turn was killed":        {[]string{count(9, 9), next, count(11, 2), end}, 11},
		"a call was interrupted":   {[]string{count(9, 9), call, "turn_aborted"}, absent},
		"the provider counts none": {[]string{call, end}, absent},
		"a pipe ends in a turn":    {[]string{count(9, 9), end, next, count(11, 2)}, absent},
	} {
		got := int64(absent)
		if spent := foldEvents(decodeChild(t, test.lines)).tasks[0].Spent; spent != nil {
			got = spent.Total()
		}
		if got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestCallsStoreNoFrames(t *testing.T) {
	var calls []string
	for i := range 50 {
		calls = append(calls, "function_call name=lookup", count(i+1, 1))
	}
	end := []string{"task_complete"}
	if many, none := len(decodeChild(t, slices.Concat(calls, end))), len(decodeChild(t, end)); many != none {
		t.Errorf("50 calls gave %d events, and none gave %d", many, none)
	}
}
