package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// generator makes up an agent's output. The same seed gives the same bytes.
type generator struct {
	*rand.Rand
	// out and session are where frames are written, and the session that they name.
	out     io.Writer
	session string
	// words is the vocabulary of all text.
	words []string
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range 5000 {
		word := make([]byte, 3+g.IntN(7))
		for i := range word {
			word[i] = byte('a' + g.IntN(20))
		}
		g.words = append(g.words, string(word))
	}
	return g
}

func (g *generator) text(words int) string {
	chosen := make([]string, words)
	for i := range chosen {
		chosen[i] = g.words[g.IntN(len(g.words))]
	}
	return strings.Join(chosen, " ")
}

func (g *generator) uuid() string {
	id := fmt.Sprintf("%016x%016x", g.Uint64(), g.Uint64())
	return id[:8] + "-" + id[8:12] + "-" + id[12:16] + "-" + id[16:20] + "-" + id[20:]
}

func (g *generator) taskID(initial byte) string {
	return fmt.Sprintf("%c%012x", initial, g.Uint64()>>16)
}

// frame writes a system frame with the members that format gives.
func (g *generator) frame(subtype, format string, args ...any) {
	members := fmt.Sprintf(format, args...)
	must(fmt.Fprintf(g.out, `{"type":"system","subtype":%q,%s,"uuid":%q,"session_id":%q}`+"\n", subtype, members, g.uuid(), g.session))
}

// file sends what write emits to a file, as a session of its own.
func (g *generator) file(path string, write func()) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	file := must(os.Create(path))
	out := bufio.NewWriter(file)
	g.out = out
	g.session = g.uuid()
	write()
	check(out.Flush())
	check(file.Close())
}

// input returns a folder of generated files, for each of which it calls write. It reuses the folder of an
// earlier run. The folder gets its name only when it is complete.
func (b *bench) input(name string, files int, write func(g *generator, dir string, i int)) string {
	dir := filepath.Join(b.dir, name)
	if _, err := os.Stat(dir); err != nil {
		g := newGenerator(1)
		for i := range files {
			write(g, dir+".new", i)
		}
		check(os.Rename(dir+".new", dir))
	}
	return dir
}

// runs returns a folder with one run in each file.
func (b *bench) runs(name string, count int, run func(*generator)) string {
	return b.input(name, count, func(g *generator, dir string, i int) {
		g.file(filepath.Join(dir, fmt.Sprintf("%06d.jsonl", i)), func() { run(g) })
	})
}

func (g *generator) outcome() string {
	if g.IntN(7) == 0 {
		return "failed"
	}
	return "completed"
}

// typicalRun writes 209 frames of ten overlapping tasks: a workflow of six agents, three subagents and six shells.
func (g *generator) typicalRun() {
	g.frame("init", `"cwd":"/srv/project","claude_code_version":"2.1.267"`)
	var ids, entries, prompts []string
	kinds := slices.Concat([]string{"workflow"}, slices.Repeat([]string{"agent"}, 3), slices.Repeat([]string{"bash"}, 6))
	for i, kind := range kinds {
		ids = append(ids, g.taskID(kind[0]))
		members := fmt.Sprintf(`"task_id":%q,"task_type":%q,"description":%q`, ids[i], "local_"+kind, g.text(5))
		entries = append(entries, "{"+members+"}")
		prompts = append(prompts, g.text(30))
		g.frame("background_tasks_changed", `"tasks":[%s]`, strings.Join(entries, ","))
		g.frame("task_started", `%s,"tool_use_id":"toolu_%d","is_backgrounded":true`, members, i)
	}
	for step := range 40 {
		for i, id := range ids[:4] {
			tree := ""
			isWorkflow := i == 0
			if isWorkflow && step%2 == 1 {
				tree = agentTree(prompts[:min(step/6+1, 6)], step/6, "")
			}
			g.frame("task_progress", `"task_id":%q,"tool_use_id":"toolu_%d","description":%q,"last_tool_name":"Bash",`+
				`"usage":{"total_tokens":%d,"tool_uses":%d,"duration_ms":%d}%s`, id, i, g.text(8), 600*step, step, 1500*step, tree)
		}
	}
	for i, id := range ids {
		g.frame("background_tasks_changed", `"tasks":[%s]`, strings.Join(entries[i+1:], ","))
		status := g.outcome()
		// The last task only drops out of the inventory, so its end has to be inferred.
		if i < len(ids)-1 {
			g.frame("task_updated", `"task_id":%q,"patch":{"status":%q,"end_time":1790000060000}`, id, status)
			g.frame("task_notification", `"task_id":%q,"status":%q,"output_file":"","summary":%q`, id, status, g.text(25))
		}
	}
}

// agentTree returns a workflow_progress member with an agent for each prompt. The first agents, as many
// as done says, have finished, and get the members in result.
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

// largeWorkflow writes a workflow of 1,000 agents that sends its whole tree 60 times.
func (g *generator) largeWorkflow() {
	prompts := make([]string, 1000)
	for i := range prompts {
		prompts[i] = g.text(57)
	}
	g.frame("task_started", `"task_id":"w1","task_type":"local_workflow"`)
	for step := range 60 {
		g.frame("task_progress", `"task_id":"w1"%s`, agentTree(prompts, step*17, fmt.Sprintf(`,"resultPreview":%q`, prompts[0])))
	}
}

// shortTask writes a shell of two frames.
func (g *generator) shortTask() {
	id := g.taskID('b')
	g.frame("task_started", `"task_id":%q,"task_type":"local_bash","is_backgrounded":true,"description":%q`, id, g.text(4))
	g.frame("task_notification", `"task_id":%q,"status":%q,"summary":%q`, id, g.outcome(), g.text(6))
}

// resumedAgent writes one subagent that has a number of lives.
func (g *generator) resumedAgent(lives int) {
	for life := range lives {
		g.frame("task_started", `"task_id":"a1","task_type":"local_agent","is_backgrounded":true,"tool_use_id":"toolu_%d"`, life)
		g.frame("task_notification", `"task_id":"a1","status":%q,"summary":%q`, g.outcome(), g.text(6))
	}
}

// sessionOnDisk writes a transcript of 40 tool calls and three background subagents of 10 calls each.
func (g *generator) sessionOnDisk(config string, i int) {
	session := g.uuid()
	now := time.Date(2026, 5, 1, 0, 7*i, 0, 0, time.UTC)
	base := filepath.Join(config, "projects", fmt.Sprint("-src-p", i%20), session)
	// writeLine writes one line of a transcript. agent is "" in the main one, and more holds further members.
	writeLine := func(agent, role, content, more string) {
		now = now.Add(2 * time.Second)
		if role == "assistant" {
			content += fmt.Sprintf(`,"id":"msg_%s","model":"claude-sonnet-4-5-20250929","stop_reason":"tool_use","usage":{"input_tokens":100,`+
				`"output_tokens":50,"cache_creation_input_tokens":0,"cache_read_input_tokens":1000}`, g.uuid())
			more = fmt.Sprintf(`,"requestId":"req_%s"`, g.uuid())
		}
		if agent != "" {
			more += fmt.Sprintf(`,"agentId":%q`, agent)
		}
		must(fmt.Fprintf(g.out, `{"parentUuid":%q,"isSidechain":%t,"cwd":"/src/p","sessionId":%q,"version":"2.1.267","type":%q,`+
			`"message":{"role":%[4]q,"content":%s},"uuid":%q,"timestamp":%q%s}`+"\n",
			g.uuid(), agent != "", session, role, content, g.uuid(), now.Format("2006-01-02T15:04:05.000Z"), more))
	}
	// writeCall writes a tool call and its result, and returns the id of the call.
	writeCall := func(agent, tool, input, result, more string) string {
		id := "toolu_" + g.uuid()
		writeLine(agent, "assistant", fmt.Sprintf(`[{"type":"text","text":%q},{"type":"tool_use","id":%q,"name":%q,"input":%s}]`, g.text(25), id, tool, input), "")
		writeLine(agent, "user", fmt.Sprintf(`[{"type":"tool_result","tool_use_id":%q,"content":%q}]`, id, result), more)
		return id
	}
	// writeTurn writes a prompt and a number of shell calls.
	writeTurn := func(agent string, calls int) {
		writeLine(agent, "user", fmt.Sprintf("%q", g.text(35)), "")
		for range calls {
			writeCall(agent, "Bash", fmt.Sprintf(`{"command":%q}`, g.text(6)), g.text(200), "")
		}
	}
	agents := []string{g.taskID('a'), g.taskID('a'), g.taskID('a')}
	g.file(base+".jsonl", func() {
		writeTurn("", 40)
		for n, agent := range agents {
			id := writeCall("", "Agent", fmt.Sprintf(`{"description":%q,"prompt":%q,"run_in_background":true}`, g.text(4), g.text(40)),
				"Launched.", fmt.Sprintf(`,"toolUseResult":{"isAsync":true,"status":"async_launched","agentId":%q}`, agent))
			if n < 2 { // The third subagent never reports its end.
				writeLine("", "user", fmt.Sprintf(`"<task-notification>\n<task-id>%s</task-id>\n<tool-use-id>%s</tool-use-id>\n<status>%s</status>\n`+
					`<summary>%s</summary>\n</task-notification>"`, agent, id, g.outcome(), g.text(8)), "")
			}
		}
	})
	for _, agent := range agents {
		g.file(filepath.Join(base, "subagents", "agent-"+agent+".jsonl"), func() { writeTurn(agent, 10) })
	}
}

// conversation writes about 10 MB of frames that say nothing of tasks.
func (g *generator) conversation() {
	for i := range 4000 {
		tail := fmt.Sprintf(`"parent_tool_use_id":null,"session_id":%q,"uuid":%q`, g.session, g.uuid())
		must(fmt.Fprintf(g.out, `{"type":"assistant","message":{"role":"assistant","content":[{"type":"text","text":%q},`+
			`{"type":"tool_use","id":"toolu_%d","name":"Read","input":{"file_path":"/src/a.go"}}]},%s}`+"\n", g.text(60), i, tail))
		result := g.text(110)
		must(fmt.Fprintf(g.out, `{"type":"user","message":{"role":"user","content":[{"tool_use_id":"toolu_%d","type":"tool_result",`+
			`"content":%q}]},%s,"tool_use_result":{"stdout":%[2]q}}`+"\n", i, result, tail))
	}
}
