package fold_test

import (
	"fmt"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/projector/fold"
)

// A shell leaves the inventory before its result arrives. In a program, the events would come from
// api.Client.Replay.
func Example() {
	session := fold.NewSession("s1")
	for i, frame := range []string{
		`{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"b1","task_type":"local_bash"}]}`,
		`{"type":"system","subtype":"background_tasks_changed","tasks":[]}`,
		`{"type":"system","subtype":"task_notification","task_id":"b1","status":"failed"}`,
	} {
		session.Apply(&tasklog.Event{
			Type: tasklog.EventFrame, Session: "s1", Run: "r1", Ordinal: uint64(i + 1), Dialect: "claude-stream", Data: []byte(frame),
		})
		for _, id := range session.Changed() {
			task := session.Task(id)
			fmt.Printf("%s is %s (%q)\n", id, task.Status, task.EndCause)
		}
	}
	fmt.Println(len(session.Tasks()), "task from", session.Run("r1").Events, "events of", session.View().Runs)
	// Output:
	// b1 is running ("")
	// b1 is ended ("dropped")
	// b1 is failed ("reported")
	// 1 task from 3 events of [r1]
}
