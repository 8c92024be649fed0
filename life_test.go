package tasklog

import (
	"reflect"
	"testing"
	"time"
)

func TestAViewKeepsEveryFieldOfALife(t *testing.T) {
	life := Life{
		Status: StatusFailed, NativeStatus: "error", EndCause: EndReported, StartedAt: time.Unix(1, 0), EndedAt: time.Unix(2, 0),
		Usage: Usage{Tokens: new(int64(3))}, Summary: "summary", Error: "error", ExitCode: new(4), ResumePrompt: "go on",
	}
	var task Task
	task.SetLatestLife(life)
	for field, value := range reflect.ValueOf(life).Fields() {
		if value.IsZero() {
			t.Errorf("this test must give Life.%s a value", field.Name)
		}
		if inTask := reflect.ValueOf(task).FieldByName(field.Name); !inTask.IsValid() || !inTask.Equal(value) {
			t.Errorf("SetLatestLife does not set Task.%s", field.Name)
		}
	}
	if got := task.LatestLife(); got != life || !task.Finished {
		t.Errorf("got %+v, finished %v; want %+v", got, task.Finished, life)
	}
}

func TestAtLife(t *testing.T) {
	task := Task{
		Life: 3, Status: StatusRunning, Activity: "reading", Workflow: &Workflow{},
		EarlierLives: []Life{{Status: StatusStopped}, {Status: StatusFailed, Error: "second"}},
	}
	want := Task{Life: 2, Status: StatusFailed, Error: "second", Finished: true, Settled: true, EarlierLives: []Life{{Status: StatusStopped}}}
	if got := task.AtLife(2); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, life := range []int{0, 3, 4} {
		if got := task.AtLife(life); !reflect.DeepEqual(got, task) {
			t.Errorf("life %d: got %+v, want the view as it is", life, got)
		}
	}
}
