package page_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

const (
	titles   = "a.row .title"
	status   = "[data-figure=Status] dd"
	tokens   = "[data-figure=Tokens] dd"
	elapsed  = "[data-figure=Elapsed] dd"
	frontTab = "[role=tab][aria-selected=true]"
)

func TestPage(t *testing.T) {
	browser := startBrowser(t)
	for name, story := range map[string]func(*pageTest){
		"login": login, "live list": liveList, "filters and pages": filtersAndPages, "tabs": severalTabs, "reconnecting": reconnecting,
		"ended": ended, "replay": replay, "replay from disk": replayFromDisk, "keyboard": keyboard, "markup": markup, "stop": stop,
		"sources": sources, "more sources than a menu holds": manySources,
		"dates and words": datesAndWords, "held rows": heldRows, "a run": oneRun, "slow and away": slowAndAway, "empty": emptyLog,
		"output": output, "family and lives": familyAndLives, "open agent": openAgent, "failure in a replay": failureInReplay,
		"offline tab": offlineTab, "many tabs": manyTabs, "overview": overview, "demo": demo, "every view": everyView,
	} {
		t.Run(name, func(t *testing.T) { story(newPageTest(browser, t)) })
	}
}

func login(p *pageTest) {
	p.do(chromedp.Navigate("http://" + p.address + "/#login=wrong"))
	p.waitForText(".login", "tasklog ui.*wrong, used or expired")
	p.eval(`$("input").focus()`)
	p.press(token + kb.Enter)
	p.waitForText(".empty", "No background tasks yet.*tasklog run")
	p.waitFor(`[location.hash, document.cookie, JSON.stringify({...localStorage, ...sessionStorage}).includes("`+token+`")]`, "^,,false$")

	p.eval(`localStorage.setItem("tasklog.key", "key.1.a.b")`)
	p.do(chromedp.Reload())
	p.waitForText(".login", "Log in")
}

func liveList(p *pageTest) {
	p.open("")
	p.waitFor("location.href", "/$")
	p.emit("inventory b1 w1 \n started a1 \n progress w1 description=\"Plan: scout\" usage.total_tokens=1500")
	p.waitForText("a.row", `^job w1Plan: scoutworkflowRunning.*1\.5k.*,job b1`)
	p.waitFor("document.title", `^\(2\) tasklog$`) // a1 is in the foreground
	p.waitForText(".footer", "2 tasks.*Show 1 hidden")

	p.emit("notification b1 status=failed summary=broken")
	p.waitForText("a.row", "job b1brokenshellFailed")
	p.waitForText(".home .badge", "^1$")

	p.emit("agent w1 index=1 state=error \n notification w1 status=completed")
	p.waitForText("a.row", "^job w11 agent failed.*Completed")
	p.do(chromedp.Reload()) // a list leaves out the agents that a change has
	p.waitForText("a.row", "^job w11 agent failed.*Completed")
}

func filtersAndPages(p *pageTest) {
	var script string
	for i := range 130 {
		script += fmt.Sprintf("started b%d is_backgrounded=true\n", 1000+i)
	}
	p.emit("%s", script)
	p.Import(agenttest.Frames("s2", "inventory w1 \n notification w1 status=failed"))
	p.open("")
	p.waitForText(".footer", "^1–100 of 131 tasks")
	p.click(".footer a.button")
	p.waitFor(`$$("a.row").length`, "^31$")

	p.do(chromedp.Navigate("http://" + p.address + "/?status=failed&group=session"))
	p.waitForText(".group b, "+titles, "^Session s2,job w1$")
	p.emit("notification b1007 status=failed")
	p.waitForText(".group b, "+titles, "^Session s2,job w1,Session s1,job b1007$")
	p.press("/" + kb.Backspace + "b1007") // chromedp types a character even if its key was handled
	p.waitForText(titles, "^job b1007$")
	p.waitFor("location.search", `^\?status=failed&group=session&text=b1007$`)
	p.click(".group a")
	p.waitFor("location.search", `^\?session=s1&current=true$`)
	p.waitForText(".footer", "^1–100 of 130 tasks")

	p.do(chromedp.Navigate("http://" + p.address + "/?status=wrong"))
	p.waitForText("[role=alert]", `"wrong" is not a status`)
}

func sources(p *pageTest) {
	const menu = "select[name=source] option"
	p.emit("inventory b1")
	p.open("")
	p.do(chromedp.Navigate("http://" + p.address + "/?source=exec"))
	p.waitForText("p.notice", `nothing from the source "exec" yet; it has the source "claude-code"`)
	p.waitForText(menu, "^Any source,claude-code,exec$")

	p.do(chromedp.Navigate("http://" + p.address + "/?source=etl"))
	p.waitForText("[role=alert]", `nothing from the source "etl"; it has the source "claude-code"`)
	p.OpenAs("etl", agenttest.Frames("s2", "inventory b1 \n inventory b1 b2"))
	p.waitForText("[role=alert], "+titles, "^job b2,job b1$")
	p.waitForText(menu, "^Any source,claude-code,etl$")

	p.eval(`location.hash = "task=b1"`)
	p.waitForText(".empty h1", "More than one task")
	p.click(".empty a")
	p.waitForText(".group b, "+titles, "^Session s2,job b1,Session s1,job b1$")
}

func manySources(p *pageTest) {
	for i := range 201 {
		p.OpenAs(tasklog.Source(fmt.Sprint("job-", i)), agenttest.Frames(fmt.Sprint("s", i), fmt.Sprint("inventory b", i)))
	}
	p.open("")
	p.click("[aria-expanded]")
	p.waitFor(`$("input[name=source]")?.labels[0].textContent`, "^Source$")
	p.eval(`$("input[name=source]").focus()`)
	p.press("job-99" + kb.Enter)
	p.waitForText(titles, "^job b99$")
}

func severalTabs(p *pageTest) {
	script := "inventory a1 w1 \n phase w1 index=1 title=Scan \n"
	for i := 1; i <= 60; i++ {
		script += fmt.Sprintf("agent w1 index=%d phaseIndex=1 state=start label=scan:%[1]d promptPreview=look\n", i)
	}
	p.emit("%s", script)
	p.open("a1")
	p.click(".home button")
	p.click("a.row")
	p.waitForText("summary.agent .title", "^scan:1,.*,scan:60$")
	p.eval(`[$$("summary.agent")[29].click(), $$("summary.agent")[29].focus(), $(".panel").scrollTop = 700]`)
	const place = `[$(".panel").scrollTop, document.activeElement.querySelector(".title").textContent, $$(".phase details[open]").length]`

	p.emit("agent w1 index=30 phaseIndex=1 state=done label=scan:30 resultPreview=clean \n inventory a1 w1 b9 \n notification a1 status=completed summary=fine")
	p.waitForText(".phase details[open] [data-text=Result] dd", "^clean$")
	p.waitFor(`$$(".tab .sign").map((e) => e.dataset.state)`, "^completed,running$")
	p.waitFor(place, "^700,scan:30,1$")

	p.press("[")
	p.waitForText(status+", [data-text=Summary] dd", "^Completedreported,fine$")
	p.press("]")
	p.waitFor(place, "^700,scan:30,1$")

	p.do(chromedp.Reload())
	p.waitForText("[role=tab]", "^Tasks2,Overview,job a1,job w1$")
	p.click(`[aria-label="Close job a1"]`)
	p.waitForText("[role=tab]", "^Tasks2,Overview,job w1$")
	p.waitForText(frontTab, "job w1")
}

func reconnecting(p *pageTest) {
	p.emit("inventory a1 a2")
	p.open("a1")
	p.eval(`location.hash = "task=a2"`)
	p.waitForText("[role=tab]", "job a1,job a2")

	p.stopHTTP()
	p.waitForText(".outage", "connection is lost")
	p.emit("notification a1 status=failed \n progress a2 usage.total_tokens=42")
	p.startHTTP()
	p.waitForText(tokens, "^42$")
	p.waitFor(`$$(".tab .sign").map((e) => e.dataset.state)`, "^failed,running$")
	p.waitForText(".outage", "^$")

	p.Rebuild(protocol.RebuildRequest{})
	p.emit("progress a2 usage.total_tokens=43")
	p.waitForText(tokens, "^43$")
}

func ended(p *pageTest) {
	// The browser's own clock is three hours fast.
	if _, err := chromedp.Call(p.window, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{
		Source: `{ const now = Date.now; globalThis.ahead = 3 * 3600e3; Date.now = () => now() + ahead }`,
	}); err != nil {
		p.t.Fatal(err)
	}
	ago := func(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339Nano) }
	p.emit("started a1 written_at=%s \n progress a1 written_at=%s", ago(20*time.Minute), ago(10*time.Minute-time.Second))
	p.open("a1")
	p.waitForText(elapsed, `^2\dm \d\ds$`)
	before := p.eval(fmt.Sprintf("$(%q).textContent", elapsed))
	p.waitFor(fmt.Sprintf("$(%q).textContent !== %q", elapsed, before), "true")
	p.waitForText(`[data-figure="Silent for"] dd`, `^1\dm`)

	p.Import(p.output)
	p.waitForText(status, "^Endedinferred$")
	p.waitForText(".notice", "run closed.*process exited")
	p.waitForText(elapsed+`, [data-figure="Silent for"]`, "^10m 01s$")
}

func replay(p *pageTest) {
	p.emit("inventory a1 \n progress a1 usage.total_tokens=100 \n progress a1 usage.total_tokens=250 \n inventory \n notification a1 status=completed")
	p.open("a1")
	p.waitForText(status, "Completed")
	p.click("[name=replay]")
	p.waitForText(".frame pre", "task_notification")
	p.eval(`$(".slider input").focus()`)

	p.press(kb.Home + kb.ArrowRight)
	p.waitForText(".slider output", "Event 2 of 5")
	p.waitForText(status+","+tokens+", .frame pre", `^Running,100,.*"total_tokens": 100`)

	// Between the drop and the result, no outcome is shown.
	p.press(kb.ArrowRight + kb.ArrowRight)
	p.waitForText(status+", .notice, .frame h2 code", "^Finishingawaiting its result,background_tasks_changed$")
	p.press(kb.End)
	p.waitForText(status+","+tokens, "^Completedreported,250$")
}

// The files are imported one after another, so the order of the log is not that of the work.
func replayFromDisk(p *pageTest) {
	config := ingest.ImportConfig{Paths: []string{"../../../../testdata/claude-disk/workflow-retry/config"}}
	if _, err := ingest.NewRecorder(ingest.Config{JetStream: p.JS}).Import(p.t.Context(), config); err != nil {
		p.t.Fatal(err)
	}
	p.open("w79y05fvv")
	p.waitForText(status, "Completed")
	p.click("[name=replay]")
	p.waitForText(".frame pre", "task-notification")
	p.eval(`$(".slider input").focus()`)

	p.press(kb.Home + kb.ArrowRight + kb.ArrowRight)
	p.waitForText(".slider output", `Event 3 of 15\+2\.2s`)
	p.waitForText(status+", .frame pre", `^Running,.*"label": "good"`)
	p.press(kb.End)
	p.waitForText(status+", .frame h2 code", "^Completedreported,queue-operation$")
}

func keyboard(p *pageTest) {
	start := time.Now().Add(-time.Minute)
	p.emit("started w1 written_at=%s \n inventory w1 b1 b2 \n agent w1 index=1 label=scout state=done tokens=5 startedAt=%d durationMs=30000 \n progress w1 usage.total_tokens=5",
		start.UTC().Format(time.RFC3339), start.UnixMilli())
	p.open("")
	p.waitForText(titles, "^job b2,job b1,job w1$")
	p.press("jo" + kb.ArrowDown + kb.ArrowDown + kb.Enter)
	p.waitForText("[role=tab]", "^Tasks3,Overview,job b2,job w1$")
	p.waitForText("summary.agent .title", "scout")
	p.press("j" + "j" + kb.Enter)
	p.waitForText("details[open] > .previews", "5 tokens")

	p.press("2")
	p.waitForText("[data-timeline=agents] .lane", "^scout30s$")
	p.waitForText("[data-timeline=run] .lane .title", "^job w1,job b1,job b2$")
	p.waitFor(`$(".chart .steps")?.getAttribute("d")`, "V2.00$")

	p.press("x")
	p.waitForText(frontTab, "job b2")
	p.press(kb.Escape)
	p.waitFor(`document.activeElement.querySelector(".title")?.textContent`, "^job w1$")
}

func markup(p *pageTest) {
	const text = `<img src=x id=planted onerror=alert(1)><script>alert(2)</script>`
	p.emit("started w1 description=%[1]q \n phase w1 index=1 title=%[1]q \n agent w1 index=1 phaseIndex=1 state=done label=%[1]q resultPreview=%[1]q \n"+
		"notification w1 status=failed summary=%[1]q output_file=%[1]q", text)
	const literal = `<img src=x id=planted onerror=alert\(1\)><script>alert\(2\)</script>`
	p.open("")
	p.waitForText(titles, "^"+literal+"$")
	p.click("a.row")
	for _, selector := range []string{"h1", frontTab, ".phase > summary", "[data-text=Result]", ".facts"} {
		p.waitForText(selector, literal)
	}
	p.click("[name=replay]")
	p.waitForText(".frame pre", literal)
	p.waitFor(`document.querySelectorAll("#planted, body script").length`, "^0$")
	p.waitFor(`(() => { try { document.body.innerHTML = "<b>" } catch (error) { return error } })()`, "TrustedHTML")
}

func stop(p *pageTest) {
	run := p.OpenStoppable(agenttest.Frames("s2", "inventory b2"))
	p.emit("inventory b1")
	p.open("b1")
	p.waitForText(status+", .stop", "^Running$")

	p.eval(`location.hash = "task=b2"`)
	p.click(".stop")
	p.click(".confirm .danger")
	p.waitForText("[role=alert]", "Not stopped.*does not answer")

	var requests atomic.Int32
	if _, err := protocol.ServeOwner(p.t.Context(), p.JS.Conn(), run, func(context.Context, protocol.OwnerRequest) error {
		requests.Add(1)
		return nil
	}); err != nil {
		p.t.Fatal(err)
	}
	// Neither a double click nor a second Enter stops the task.
	x, y := p.middleOf(".stop")
	p.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	p.waitForText("[role=alertdialog]", "Stop this task.*job b2")
	p.press(kb.Enter)
	p.waitFor(`[$$(".confirm").length, document.activeElement.textContent]`, "^0,Stop$")
	p.press(kb.Enter + kb.Escape)
	p.waitForText(frontTab+", .confirm", "^job b2$")

	p.click(".stop")
	p.click(".confirm .danger")
	p.waitForText(status+", [role=alert]", "^Runningstop requested$")
	if n := requests.Load(); n != 1 {
		p.t.Errorf("the recorder was asked %d times", n)
	}
}
