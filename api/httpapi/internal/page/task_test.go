package page_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// startCommand records that `tasklog exec` has started a command in the background, and returns its output file.
func (p *pageTest) startCommand(task string) *os.File {
	p.t.Helper()
	path := filepath.Join(p.config.Output.Dir, "output", task+".log")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.t.Fatal(err)
	}
	file, err := os.Create(path)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { file.Close() })
	const frame = `{"type":"tasklog.exec.%s","session_id":"e","task_id":%q,"timestamp":%q,"title":"make","output_file":%q,"supervisor_pid":7}` + "\n"
	began := time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
	p.OpenAs("exec", fmt.Sprintf(frame, "started", task, began, path)+fmt.Sprintf(frame, "backgrounded", task, began, path))
	return file
}

func output(p *pageTest) {
	const screen = ".output .screen"
	const fromEnd = `((e) => e && Math.round(e.scrollHeight - e.scrollTop - e.clientHeight))($(".screen"))`
	file := p.startCommand("x1")
	for i := range 1200 {
		fmt.Fprintf(file, "line %d\n", i+1)
	}
	p.open("x1")
	p.waitForText(screen, "^Show earlier outputline 201\n.*line 1200\n$")
	p.waitFor(fromEnd, "^0$")
	p.waitForText(`[data-figure="Silent for"] dd`, `^\d+s$`)
	p.waitForText(".facts dt", ",Supervisor,")

	fmt.Fprint(file, "\x1b[31m<b>password=hunter2222\x1b[0m\n10%\r20%")
	p.waitForText(screen, `line 1200\n<b>password=\[redacted\]\n20%$`)
	p.waitFor(fromEnd, "^0$")

	// A reader who has scrolled up stays with the same text.
	p.eval(`$(".screen").scrollTop = 0`)
	fmt.Fprint(file, "\rdone\n")
	p.waitForText(screen, "\ndone\n$")
	p.waitFor(`$(".screen").scrollTop`, "^0$")
	p.click(screen + " button")
	p.waitForText(screen, "^line 1\n")
	p.waitFor(`$(".screen").scrollTop > 3000`, "true")

	p.emit("inventory b1 \n notification b1 status=failed output_file=%s", filepath.Join(p.t.TempDir(), "b1.output"))
	p.visit("#task=b1")
	p.waitForText(".output p", "is gone")
	p.OpenWith(stored.Opened{Source: "claude-code", Host: "far-away"}, agenttest.Frames("s2", "notification b2 status=failed output_file=/nowhere/b2.output"))
	p.visit("#task=b2")
	p.waitForText(".output p", "ran on far-away")
}

func familyAndLives(p *pageTest) {
	p.startCommand("x1")
	start := time.Now().Add(-time.Minute).UnixMilli()
	p.OpenWith(stored.Opened{Source: "claude-code", Parent: "x1"}, agenttest.Frames("s2", fmt.Sprintf(
		"inventory w1 \n agent w1 index=1 label=old state=done cached=true startedAt=%d \n agent w1 index=2 label=new state=done startedAt=%[1]d durationMs=2000", start)))
	p.importFile("agent-resumed.jsonl")
	p.open("x1")
	p.waitForText("a.line .title", "^job w1$")
	p.click("a.line")
	p.waitForText("h1, a.line .title", "^job w1,make$")

	p.press("2")
	p.waitFor(`$$("[data-timeline=agents] .lane").map((e) => e.textContent + " " + [...e.querySelectorAll("i")].map((i) => i.className))`, "^oldcached mark,new2.0s bar$")

	p.visit("#task=af9b6ddf9cee23112")
	p.waitForText("[data-text=Prompt] dd", "^Now check the lexer,Review the parser$")
	p.press("2")
	p.waitFor(`["lives", "run"].map((name) => $$("[data-timeline=" + name + "] .bar").length)`, "^2,2$")
}

func openAgent(p *pageTest) {
	p.emit("inventory w1 \n phase w1 index=1 title=Scan \n phase w1 index=2 title=Verify \n agent w1 index=1 phaseIndex=2 state=start label=mine promptPreview=look")
	p.open("w1")
	p.click("summary.agent")
	const top = `Math.round($(".phase details[open] > summary").getBoundingClientRect().top / 4)`
	before := p.eval(top)

	// The second time, the panel is scrolled, and the browser's own anchoring takes part.
	for round := range 2 {
		var script strings.Builder
		for i := range 40 {
			fmt.Fprintf(&script, "agent w1 index=%d phaseIndex=%d state=start\n", 2+40*round+i, 2-i%2)
		}
		p.emit("%s", script.String())
		p.waitFor(`$$("summary.agent").length`, fmt.Sprintf("^%d$", 41+40*round))
		p.waitFor(top, "^"+before+"$")
	}
}

func failureInReplay(p *pageTest) {
	p.importFile("workflow-retry.jsonl")
	p.open("w79y05fvv")
	p.waitForText(`[data-figure="Agents failed"] dd`, "^1$")
	p.click("[name=replay]")
	p.waitFor(`$$(".marks button").map((e) => e.title)`, `^Event 9: 1 agent failed,Event \d+: completed$`)
	p.click(".failure")
	const change = "^rejectedRunning → failed · API Error: 400"
	p.waitForText(".changes", change)
	p.waitFor(`$(".frame pre").checkVisibility()`, "false")

	// The link alone brings back the view and the event.
	p.waitFor("location.hash", `^#task=\w{16}&view=replay&event=\d+$`)
	p.waitFor(`location.hash.endsWith("=" + $(".frame .note").textContent.split(" ")[1])`, "true")
	p.eval("sessionStorage.clear()")
	p.do(chromedp.Reload())
	p.waitForText(".slider output", "Event 9 of")
	p.waitForText(".changes", change)
}

func offlineTab(p *pageTest) {
	p.OpenStoppable(agenttest.Frames("s2", "inventory a1 a2 \n progress a1 usage.total_tokens=1 \n progress a1 usage.total_tokens=2 \n progress a1 usage.total_tokens=3"))
	p.open("a1")
	p.waitForText(".stop", "Stop")

	// The request to stop is the first to find the server away.
	p.eval(`((real) => { fetch = () => { fetch = real; return Promise.reject(new TypeError("Failed to fetch")) } })(fetch), $(".stop").click(), $(".danger").click()`)
	p.waitForText("[role=alert]", "Not stopped: the server cannot be reached")
	p.click("[name=replay]")
	p.waitForText("[aria-busy=false] "+tokens+", [role=alert]", "^3$")

	p.stopHTTP()
	p.waitForText(".connection", "Offline")
	p.eval(`$(".slider input").focus()`)
	p.press(kb.Home + kb.ArrowRight)
	p.waitForText(".slider output, .empty h2, "+tokens, "^Event 2 of 4not loaded,This event cannot be read$")
	p.press("1")
	p.waitFor(`$(".stop").disabled`, "true")
	p.press("3")
	p.visit("#task=a2")
	p.waitForText(".empty h2", "^This task cannot be read$")

	p.startHTTP()
	p.waitForText("h1, .empty h2", "^job a2$")
	p.waitFor(`$(".stop").disabled`, "false")
	p.press("[")
	p.waitForText(".empty h2, "+tokens, "^1$")
}

func manyTabs(p *pageTest) {
	p.emit("inventory b1 b2 b3 b4 b5 b6 b7 b8")
	p.do(chromedp.EmulateViewport(390, 700))
	last, err := p.Client.Get(p.t.Context(), "b8")
	if err != nil {
		p.t.Fatal(err)
	}
	p.open(last.ID)
	for i := 1; i <= 8; i++ {
		p.visit(fmt.Sprint("#task=b", i))
	}
	p.waitForText("[role=tab]", "^Tasks8,Overview,job b8,job b1,job b2,job b3,job b4,job b5,job b6,job b7$")
	p.waitForText(frontTab+", h1", "^job b8,job b8$")

	p.do(chromedp.MouseClickXY(p.middleOf(".all-tabs")))
	p.do(chromedp.MouseClickXY(p.middleOf(".tab-menu:popover-open .entry:last-child .line")))
	p.waitForText(frontTab+", h1", "^job b7,job b7$")
}
