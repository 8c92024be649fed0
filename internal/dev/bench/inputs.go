package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// author makes up an agent's output. The same seed gives the same bytes.
type author struct {
	*rand.Rand
	out     io.Writer
	session string
	words   []string
}

func newAuthor(seed uint64) *author {
	a := &author{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range 5000 {
		word := make([]byte, 3+a.IntN(7))
		for i := range word {
			word[i] = byte('a' + a.IntN(20))
		}
		a.words = append(a.words, string(word))
	}
	return a
}

func (a *author) text(words int) string {
	chosen := make([]string, words)
	for i := range chosen {
		chosen[i] = a.words[a.IntN(len(a.words))]
	}
	return strings.Join(chosen, " ")
}

func (a *author) uuid() string {
	id := fmt.Sprintf("%016x%016x", a.Uint64(), a.Uint64())
	return id[:8] + "-" + id[8:12] + "-" + id[12:16] + "-" + id[16:20] + "-" + id[20:]
}

func (a *author) taskID(initial byte) string { return fmt.Sprintf("%c%012x", initial, a.Uint64()>>16) }

// frame writes a system frame with the members that format gives.
func (a *author) frame(subtype, format string, args ...any) {
	must(fmt.Fprintf(a.out, `{"type":"system","subtype":%q,%s,"uuid":%q,"session_id":%q}`+"\n", subtype, fmt.Sprintf(format, args...), a.uuid(), a.session))
}

// file sends what write emits to a file, as a session of its own.
func (a *author) file(path string, write func()) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	file := must(os.Create(path))
	out := bufio.NewWriter(file)
	a.out, a.session = out, a.uuid()
	write()
	check(out.Flush())
	check(file.Close())
}

// input returns a folder of made-up files, which an earlier run may have left.
func (b *bench) input(name string, files int, write func(a *author, dir string, i int)) string {
	dir := filepath.Join(b.dir, name)
	if _, err := os.Stat(dir); err != nil {
		a := newAuthor(1)
		for i := range files {
			write(a, dir+".new", i)
		}
		check(os.Rename(dir+".new", dir))
	}
	return dir
}

// runs returns a folder with one run in each file.
func (b *bench) runs(name string, count int, run func(*author)) string {
	return b.input(name, count, func(a *author, dir string, i int) {
		a.file(filepath.Join(dir, fmt.Sprintf("%06d.jsonl", i)), func() { run(a) })
	})
}

func (a *author) outcome() string {
	if a.IntN(7) == 0 {
		return "failed"
	}
	return "completed"
}

// typicalRun is 209 frames of ten overlapping tasks: a workflow of six agents, three subagents and six shells.
func (a *author) typicalRun() {
	a.frame("init", `"cwd":"/srv/project","claude_code_version":"2.1.267"`)
	var ids, entries, prompts []string
	for i := range 10 {
		kind := []string{"local_workflow", "local_agent", "local_bash"}[min((i+2)/3, 2)]
		ids = append(ids, a.taskID(kind[len("local_")]))
		members := fmt.Sprintf(`"task_id":%q,"task_type":%q,"description":%q`, ids[i], kind, a.text(5))
		entries, prompts = append(entries, "{"+members+"}"), append(prompts, a.text(30))
		a.frame("background_tasks_changed", `"tasks":[%s]`, strings.Join(entries, ","))
		a.frame("task_started", `%s,"tool_use_id":"toolu_%d","is_backgrounded":true`, members, i)
	}
	for step := range 40 {
		for i, id := range ids[:4] {
			tree := ""
			if i == 0 && step%2 == 1 {
				tree = agentTree(prompts[:min(step/6+1, 6)], step/6, "")
			}
			a.frame("task_progress", `"task_id":%q,"tool_use_id":"toolu_%d","description":%q,"last_tool_name":"Bash",`+
				`"usage":{"total_tokens":%d,"tool_uses":%d,"duration_ms":%d}%s`, id, i, a.text(8), 600*step, step, 1500*step, tree)
		}
	}
	for i, id := range ids {
		a.frame("background_tasks_changed", `"tasks":[%s]`, strings.Join(entries[i+1:], ","))
		if status := a.outcome(); i < 9 {
			a.frame("task_updated", `"task_id":%q,"patch":{"status":%q,"end_time":1790000060000}`, id, status)
			a.frame("task_notification", `"task_id":%q,"status":%q,"output_file":"","summary":%q`, id, status, a.text(25))
		}
	}
}

// agentTree returns a workflow_progress member with an agent for each prompt, of which some are done.
func agentTree(prompts []string, done int, result string) string {
	var out strings.Builder
	out.WriteString(`,"workflow_progress":[{"type":"workflow_phase","index":1,"title":"One"},{"type":"workflow_phase","index":2,"title":"Two"}`)
	for i, prompt := range prompts {
		state := `"progress"`
		if i < done {
			state = `"done"` + result
		}
		fmt.Fprintf(&out, `,{"type":"workflow_agent","index":%d,"label":"agent:%[1]d","phaseIndex":%d,"model":"demo","attempt":1,`+
			`"state":%s,"startedAt":1790000000000,"tokens":%d,"promptPreview":%q}`, i+1, 2*i/len(prompts)+1, state, 100*done, prompt)
	}
	return out.String() + "]"
}

// largeWorkflow is a workflow of 1,000 agents that sends its whole tree 60 times.
func (a *author) largeWorkflow() {
	prompts := make([]string, 1000)
	for i := range prompts {
		prompts[i] = a.text(57)
	}
	a.frame("task_started", `"task_id":"w1","task_type":"local_workflow"`)
	for step := range 60 {
		a.frame("task_progress", `"task_id":"w1"%s`, agentTree(prompts, step*17, fmt.Sprintf(`,"resultPreview":%q`, prompts[0])))
	}
}

// shortRun is ten shells of two frames each.
func (a *author) shortRun() {
	for range 10 {
		id := a.taskID('b')
		a.frame("task_started", `"task_id":%q,"task_type":"local_bash","is_backgrounded":true,"description":%q`, id, a.text(4))
		a.frame("task_notification", `"task_id":%q,"status":%q,"summary":%q`, id, a.outcome(), a.text(6))
	}
}

// sessionOnDisk writes a transcript of 40 tool calls and three background subagents of 10 calls each.
func (a *author) sessionOnDisk(config string, i int) {
	session, now := a.uuid(), time.Date(2026, 5, 1, 0, 7*i, 0, 0, time.UTC)
	base := filepath.Join(config, "projects", fmt.Sprint("-src-p", i%20), session)
	row := func(agent, role, content, more string) {
		now = now.Add(2 * time.Second)
		if role == "assistant" {
			content += fmt.Sprintf(`,"id":"msg_%s","model":"claude-sonnet-4-5-20250929","stop_reason":"tool_use","usage":{"input_tokens":100,`+
				`"output_tokens":50,"cache_creation_input_tokens":0,"cache_read_input_tokens":1000}`, a.uuid())
			more = fmt.Sprintf(`,"requestId":"req_%s"`, a.uuid())
		}
		if agent != "" {
			more += fmt.Sprintf(`,"agentId":%q`, agent)
		}
		must(fmt.Fprintf(a.out, `{"parentUuid":%q,"isSidechain":%t,"cwd":"/src/p","sessionId":%q,"version":"2.1.267","type":%q,`+
			`"message":{"role":%[4]q,"content":%s},"uuid":%q,"timestamp":%q%s}`+"\n",
			a.uuid(), agent != "", session, role, content, a.uuid(), now.Format("2006-01-02T15:04:05.000Z"), more))
	}
	call := func(agent, tool, input, result, more string) string {
		id := "toolu_" + a.uuid()
		row(agent, "assistant", fmt.Sprintf(`[{"type":"text","text":%q},{"type":"tool_use","id":%q,"name":%q,"input":%s}]`, a.text(25), id, tool, input), "")
		row(agent, "user", fmt.Sprintf(`[{"type":"tool_result","tool_use_id":%q,"content":%q}]`, id, result), more)
		return id
	}
	work := func(agent string, calls int) {
		row(agent, "user", fmt.Sprintf("%q", a.text(35)), "")
		for range calls {
			call(agent, "Bash", fmt.Sprintf(`{"command":%q}`, a.text(6)), a.text(200), "")
		}
	}
	agents := []string{a.taskID('a'), a.taskID('a'), a.taskID('a')}
	a.file(base+".jsonl", func() {
		work("", 40)
		for n, agent := range agents {
			id := call("", "Agent", fmt.Sprintf(`{"description":%q,"prompt":%q,"run_in_background":true}`, a.text(4), a.text(40)),
				"Launched.", fmt.Sprintf(`,"toolUseResult":{"isAsync":true,"status":"async_launched","agentId":%q}`, agent))
			if n < 2 {
				row("", "user", fmt.Sprintf(`"<task-notification>\n<task-id>%s</task-id>\n<tool-use-id>%s</tool-use-id>\n<status>%s</status>\n`+
					`<summary>%s</summary>\n</task-notification>"`, agent, id, a.outcome(), a.text(8)), "")
			}
		}
	})
	for _, agent := range agents {
		a.file(filepath.Join(base, "subagents", "agent-"+agent+".jsonl"), func() { work(agent, 10) })
	}
}

// conversation is about 10 MB of frames that say nothing of tasks.
func (a *author) conversation() {
	for i := range 4000 {
		tail := fmt.Sprintf(`"parent_tool_use_id":null,"session_id":%q,"uuid":%q`, a.session, a.uuid())
		must(fmt.Fprintf(a.out, `{"type":"assistant","message":{"role":"assistant","content":[{"type":"text","text":%q},`+
			`{"type":"tool_use","id":"toolu_%d","name":"Read","input":{"file_path":"/src/a.go"}}]},%s}`+"\n", a.text(60), i, tail))
		result := a.text(110)
		must(fmt.Fprintf(a.out, `{"type":"user","message":{"role":"user","content":[{"tool_use_id":"toolu_%d","type":"tool_result",`+
			`"content":%q}]},%s,"tool_use_result":{"stdout":%[2]q}}`+"\n", i, result, tail))
	}
}
