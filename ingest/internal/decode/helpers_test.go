package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// stepList is an [appender.Sink] that only collects.
type stepList []appender.Step

func (l *stepList) Put(step appender.Step) error {
	*l = append(*l, step)
	return nil
}

// describe returns a line for each step, such as "s@2 frame:b1" or "s@2 last closed". That is the step's
// session and position, and then the type and the task of each event.
func (l stepList) describe() (lines []string) {
	for _, step := range l {
		line := fmt.Sprintf("%s@%d", step.Recording.Session, step.Input.Position)
		if step.Last {
			line += " last"
		}
		for _, event := range step.Events {
			line += " " + typeName(event.Type)
			if event.Task != "" {
				line += ":" + event.Task
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func typeName(kind tasklog.EventType) string {
	if kind == tasklog.EventRunClosed {
		return "closed"
	}
	return string(kind)
}

// stepID is all that the appender compares to tell whether the log has a step.
type stepID struct {
	Run   eventlog.Run
	Input eventlog.Input
}

func (l stepList) ids() (ids []stepID) {
	for _, step := range l {
		ids = append(ids, stepID{step.Recording.Run, step.Input})
	}
	return ids
}

func expectSteps(t *testing.T, steps stepList, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, steps.describe()); diff != "" {
		t.Errorf("the steps differ (-want +got):\n%s", diff)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read gives the lines to a new decoder, without ending its input.
func read(t *testing.T, options decode.Options, lines ...string) (stepList, *decode.Decoder) {
	t.Helper()
	var steps stepList
	d := decode.NewDecoder(&steps, options)
	check(t, d.ReadAll(textOf(lines...)))
	return steps, d
}

// decodeAll decodes the lines as a whole input, and closes its runs.
func decodeAll(t *testing.T, lines ...string) (stepList, decode.Tally) {
	t.Helper()
	var steps stepList
	tally, err := decode.All(&steps, textOf(lines...), decode.Options{}, decode.CloseUnless(false))
	check(t, err)
	return steps, tally
}

func textOf(lines ...string) *strings.Reader { return strings.NewReader(strings.Join(lines, "\n")) }

// The frames below are in Claude Code's dialect.

// started returns a task-bearing frame.
func started(session, task string) string {
	return fmt.Sprintf(`{"type":"system","subtype":"task_started","session_id":%q,"task_id":%q,"uuid":"%.8s-%.8s"}`,
		session, task, session, task)
}

// withMember adds a member with a JSON value to a frame.
func withMember(frame, name, value string) string {
	return fmt.Sprintf(`%s,%q:%s}`, strings.TrimSuffix(frame, "}"), name, value)
}

const (
	// initFrame is task-bearing, but belongs to no task and is stored cut down.
	initFrame = `{"type":"system","subtype":"init","session_id":"s","uuid":"init","tools":["Bash"]}`
	// chatFrame is not task-bearing.
	chatFrame = `{"type":"assistant","session_id":"s","uuid":"chat","message":{"content":[]}}`
)
