package opencode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/ingest"
)

// v1 makes a stream without event ids from lines "type members".
func v1(script string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimSpace(script)) {
		frameType, members, _ := strings.Cut(strings.TrimSpace(line), " ")
		fmt.Fprintf(&out, `data: {"type":%q,"properties":{%s}}`+"\n\n", frameType, members)
	}
	return out.String()
}

// toolPart returns a line for v1 with a call of the root session.
func toolPart(tool, status, metadata string) string {
	return fmt.Sprintf("\n"+`message.part.updated "part":{"type":"tool","sessionID":"ses_root","messageID":"m","callID":%q,"tool":%[1]q,`+
		`"state":{"status":%q,"input":{"prompt":"SECRET"},"output":"SECRET","metadata":{%s}}}`, tool, status, metadata)
}

func taskPart(status string) string { return toolPart("task", status, `"sessionId":"ses_kid"`) }

func syntheticPart(text string) string {
	return fmt.Sprintf("\n"+`message.part.updated "part":{"id":"n","type":"text","sessionID":"ses_root","synthetic":true,"text":%q}`, text)
}

func TestWhatIsNotUnderstoodIsKeptAndCounted(t *testing.T) {
	const backgroundShell = `
		session.tool.success root c1 "metadata":{"shellID":"sh","status":"running"}`
	running := taskPart("running")
	for name, c := range map[string]struct {
		stream string
		count  int
		// stored is a text that the log must have.
		stored string
	}{
		"an unknown type in a subagent's session, once": {v2(backgroundAgent + `
			session.handoff kid - "to":"SECRET","note":"a SECRET","answers":{"type":"SECRET"},"targetID":"x"
			session.handoff kid - "to":"SECRET"`), 1, `"targetID":"x"`},
		"an unknown type that names a job, at each change": {v2(backgroundShell + `
			job.updated - - "info":{"id":"sh","status":"running","title":"SECRET"}
			job.updated - - "info":{"id":"sh","status":"running","title":"SECRET"}
			job.updated - - "info":{"id":"sh","status":"frozen","reason":"a SECRET","time":{"completed":5}}`), 2, `"status":"frozen","time":{"completed":5}`},
		"a list that names a subagent under any name": {v2(backgroundAgent + `
			session.team root - "members":[{"who":"kid","a SECRET":{"id":"x"}}]`), 1, `"members":[{"who":"kid"}]`},
		"an unknown type about no task": {v2(backgroundAgent + `
			session.handoff root - "status":"x"
			job.updated - - "info":{"id":"other"}`), 0, ""},
		"chatter": {v2(backgroundAgent + `
			session.text.delta kid - "delta":"SECRET"
			session.compaction.started kid -
			session.inbox.enqueued kid - "item":{"type":"synthetic","payload":{"metadata":{"notice":"restart"}}}`), 0, ""},
		"an unknown word in progress": {v2(backgroundAgent + `
			session.tool.progress root c2 "metadata":{"shellID":"sh"}
			session.tool.progress root c2 "metadata":{"shellID":"sh","status":"frozen"}`), 1, "frozen"},
		"an unknown word in an exit": {v2(backgroundShell + `
			shell.exited root - "id":"sh","status":"evicted"
			shell.exited root - "id":"sh","status":"evicted"`), 1, "evicted"},
		"an unknown word in a notice": {v2(backgroundAgent + strings.Replace(agentNotice, "completed", "evicted", 1)), 1, "evicted"},
		"a notice without a state":    {v2(backgroundAgent + strings.Replace(agentNotice, `"state"`, `"outcome"`, 1)), 1, `"outcome":"completed"`},
		"an unknown tool with a job": {v2(backgroundAgent + `
			session.tool.input.started root c2 "name":"render"
			session.tool.success root c2 "content":[{"text":"SECRET"}],"metadata":{"jobID":"j","status":"queued"}`), 1, `"jobID":"j"`},
		"a tool that names its job before it yields": {v2(backgroundAgent + `
			session.tool.input.started root c2 "name":"render"
			session.tool.progress root c2 "metadata":{"jobID":"j"}
			session.tool.success root c2 "metadata":{"jobID":"j","status":"running"}`), 0, ""},
		"an unknown status of a part":           {v1(running + taskPart("parked") + taskPart("parked")), 1, "parked"},
		"an unknown status of a session":        {v1(running + "\n" + `session.status "sessionID":"ses_kid","status":{"type":"parked"}`), 1, "parked"},
		"an unknown part in a subagent":         {v1(running + "\n" + `message.part.updated "part":{"type":"handoff","sessionID":"ses_kid"}`), 1, "handoff"},
		"an unknown tool with a child session":  {v1(running + toolPart("delegate", "completed", `"sessionId":"ses_other"`)), 1, "ses_other"},
		"an unknown tool in the background":     {v1(running + toolPart("spawn", "completed", `"background":true,"jobId":"j"`)), 1, `"tool":"spawn"`},
		"an unknown tool with its own session":  {v1(running + toolPart("info", "completed", `"sessionId":"ses_root"`)), 0, ""},
		"a notice in another wording":           {v1(running + syntheticPart("Task ses_kid is done: SECRET")), 1, `"synthetic":true`},
		"a notice of version 1 with a new word": {v1(running + syntheticPart(`<task id="ses_kid" state="timed_out">`)), 1, "timed_out"},
	} {
		for _, options := range []ingest.Options{{}, {OmitContent: true}} {
			f := foldAll(t, options, c.stream)
			stored := f.storedBesidesPrompts()
			if run := f.Run(f.View().Runs[0]); run.NotUnderstood != c.count || run.Unreadable > 0 {
				t.Errorf("%s: %d not understood and %d unreadable, want %d and 0: %s", name, run.NotUnderstood, run.Unreadable, c.count, stored)
			}
			if strings.Contains(stored, "SECRET") || (!options.OmitContent && !strings.Contains(stored, c.stored)) {
				t.Errorf("%s: stored %s", name, stored)
			}
		}
	}
}

func TestAnOutlineIsSmall(t *testing.T) {
	deep := strings.Repeat(`{"id":"x","a":`, 50) + "1" + strings.Repeat("}", 50)
	f := foldAll(t, ingest.Options{}, v2(backgroundAgent+`
		session.team root - "deep":`+deep+`,"jobs":[`+strings.Repeat(`{"id":"other"},`, 10_000)+`{"id":"kid"}]`))
	if run := f.Run(f.View().Runs[0]); run.NotUnderstood != 1 || f.stored.Len() > 4<<10 {
		t.Errorf("stored %d bytes, and counted %d frames", f.stored.Len(), run.NotUnderstood)
	}
}

func TestACompletedSubagentHasItsLastError(t *testing.T) {
	const (
		failure = "\n" + `session.error "sessionID":"ses_kid","error":{"name":"APIError","data":{"message":"Full","responseBody":"SECRET"}}`
		step    = "\n" + `message.updated "info":{"id":"m%d","sessionID":"ses_kid","role":"assistant"%s}`
	)
	first, second := fmt.Sprintf(step, 1, ""), fmt.Sprintf(step, 2, "")
	start := `session.created "info":{"id":"ses_root","time":{"created":1800000000000}}` + taskPart("running") + first
	background := start + toolPart("task", "completed", `"sessionId":"ses_kid","background":true`)
	end := taskPart("completed")
	for name, c := range map[string]struct{ stream, want string }{
		"in the foreground":    {v1(start + failure + first + end), "Full"},
		"in a notice":          {v1(background + failure + syntheticPart(`<task id="ses_kid" state="completed"><task_result>a</task_result>`)), "Full"},
		"only on the message":  {v1(start + fmt.Sprintf(step, 1, `,"error":{"name":"ProviderAuthError"}`) + end), "ProviderAuthError"},
		"just after the end":   {v1(start + end + failure), "Full"},
		"overcome":             {v1(start + failure + second + end), ""},
		"of a later turn":      {v1(start + end + second + failure), ""},
		"of the life before":   {v1(start + failure + end + strings.ReplaceAll(taskPart("running")+end, `"m"`, `"n"`)), ""},
		"in version 2":         {v2(backgroundAgent + "\n" + `session.execution.failed kid - "error":{"message":"Full"}` + agentNotice), "Full"},
		"retried in version 2": {v2(backgroundAgent + "\n" + `session.step.failed kid - "error":{"message":"Full"}` + "\nsession.step.started kid -" + agentNotice), ""},
	} {
		for _, options := range []ingest.Options{{}, {OmitContent: true}} {
			f := foldAll(t, options, c.stream)
			if task := f.Tasks()[0]; task.Status != "completed" || task.Error != c.want || strings.Contains(f.storedBesidesPrompts(), "SECRET") {
				t.Errorf("%s: the task is %s with the error %q, from %s", name, task.Status, task.Error, &f.stored)
			}
		}
	}
}
