package opencode_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

var eventID = regexp.MustCompile(`"id":"evt_\w+",`)

func outcomes(f *folded) (all []string) {
	for _, task := range f.Tasks() {
		all = append(all, strings.Join([]string{task.TaskID, string(task.Status), task.Title, task.Summary, task.Error}, " "))
	}
	slices.Sort(all)
	return all
}

func TestEventsNeedNoIDs(t *testing.T) {
	for _, name := range allRecordings() {
		input := recording(t, name)
		want := outcomes(foldAll(t, ingest.Options{}, input))
		// An id of another form may be the same for different events.
		for _, id := range []string{"", `"id":"1",`} {
			if diff := cmp.Diff(want, outcomes(foldAll(t, ingest.Options{}, eventID.ReplaceAllString(input, id)))); diff != "" {
				t.Errorf("%s with the ids %q: %s", name, id, diff)
			}
		}
	}
}

func TestRunsWithoutIDsAreNamedByTheirInput(t *testing.T) {
	runOf := func(input string) string { return foldAll(t, ingest.Options{}, input).View().Runs[0] }
	inEnvelope := func(input string) string {
		return `{"payload":` + strings.TrimSpace(strings.TrimPrefix(input, "data: ")) + "}"
	}
	first, second := v1(taskPart("running")), v1(toolPart("bash", "running", ""))
	runs := []string{runOf(first), runOf(second), runOf(inEnvelope(first)), runOf(inEnvelope(second))}
	if grown := runOf(first + second); grown != runs[0] {
		t.Errorf("the input has the run %s, and %s once it has grown", runs[0], grown)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(runs))); len(distinct) != len(runs) {
		t.Errorf("four inputs have the runs %q", runs)
	}
}

func TestAFollowersRunsDifferWithoutIDs(t *testing.T) {
	s := opencode.V1.NewSelector("follower")
	frame := wire.Split([]byte(`{"type":"session.created","properties":{"info":{"id":"ses_root"}}}`))
	first := s.Select(frame)
	s.MarkRunClosed("ses_root")
	if second := s.Select(frame); second.Session != "ses_root" || second.Origin == first.Origin {
		t.Errorf("the runs begin with %+v and %+v", first, second)
	}
}

func TestPartsOfAForkAreNoTasksWithoutTimes(t *testing.T) {
	old := strings.Replace(taskPart("completed"), `"status"`, `"time":{"end":1800000000000},"status"`, 1)
	if got := story(t, v1(`session.created "info":{"id":"ses_root","time":{"created":1800003600000}}`+old)); got != "" {
		t.Errorf("an old part gives %q", got)
	}
}

// The run that revision 0 made of an input is found by its origin, so what that revision left out opens no run.
func TestASavedStreamKeepsItsOrigin(t *testing.T) {
	s := opencode.V2.NewSelector("")
	for line := range strings.SplitSeq(strings.TrimSpace(v2(`
		session.tool.input.started root c1 "name":"question"
		question.asked root - "id":"q","tool":{"messageID":"m","callID":"c1"}
		session.tool.input.started root c2 "name":"render"
		session.tool.success root c2 "metadata":{"jobID":"j","status":"queued"}
		session.tool.success root c1
		session.tool.progress root c3 "metadata":{"shellID":"sh"}`)), "\n\n") {
		if selection := s.Select(wire.Split([]byte(line[len("data: "):]))); selection.Session != "" {
			if selection.Origin != "evt_5" {
				t.Errorf("the run begins at %s", selection.Origin)
			}
			return
		}
	}
	t.Error("there is no run")
}
