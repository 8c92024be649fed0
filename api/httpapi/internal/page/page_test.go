package page_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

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
	for name, story := range map[string]func(*visit){
		"login": login, "live list": liveList, "filters and pages": filtersAndPages, "tabs": severalTabs, "reconnecting": reconnecting,
		"ended": ended, "replay": replay, "keyboard": keyboard, "markup": markup, "stop": stop,
	} {
		t.Run(name, func(t *testing.T) { story(newVisit(browser, t)) })
	}
}

func login(v *visit) {
	v.do(chromedp.Navigate("http://" + v.address + "/#login=wrong"))
	v.sees(".login", "tasklog ui.*wrong, used or expired")
	v.eval(`$("input").focus()`)
	v.press(token + kb.Enter)
	v.sees(".empty", "No background tasks yet.*tasklog run")
	v.until(`[location.hash, document.cookie, JSON.stringify({...localStorage, ...sessionStorage}).includes("`+token+`")]`, "^,,false$")

	v.eval(`localStorage.setItem("tasklog.key", "key.1.a.b")`)
	v.do(chromedp.Reload())
	v.sees(".login", "Log in")
}

func liveList(v *visit) {
	v.open("")
	v.until("location.href", "/$")
	v.emit("inventory b1 w1 \n started a1 \n progress w1 description=\"Plan: scout\" usage.total_tokens=1500")
	v.sees("a.row", `^job w1Plan: scoutworkflowRunning.*1\.5k.*,job b1`)
	v.until("document.title", `^\(2\) tasklog$`) // a1 is in the foreground
	v.sees(".footer", "2 tasks.*Show 1 hidden")

	v.emit("notification b1 status=failed summary=broken")
	v.sees("a.row", "job b1brokenshellFailed")
	v.sees(".home .badge", "^1$")
}

func filtersAndPages(v *visit) {
	var script string
	for i := range 130 {
		script += fmt.Sprintf("started b%d is_backgrounded=true\n", 1000+i)
	}
	v.emit("%s", script)
	v.Import(agenttest.Frames("s2", "inventory w1 \n notification w1 status=failed"))
	v.open("")
	v.sees(".footer", "100 of 131 tasks")
	v.click(".footer a.button")
	v.until(`$$("a.row").length`, "^31$")

	v.do(chromedp.Navigate("http://" + v.address + "/?status=failed&group=session"))
	v.sees(".group b, "+titles, "^Session s2,job w1$")
	v.emit("notification b1007 status=failed")
	v.sees(".group b, "+titles, "^Session s2,job w1,Session s1,job b1007$")
	v.press("/" + kb.Backspace + "b1007") // chromedp types a character even if its key was handled
	v.sees(titles, "^job b1007$")
	v.until("location.search", `^\?status=failed&group=session&text=b1007$`)
	v.click(".group a")
	v.until("location.search", `^\?session=s1&current=true$`)
	v.sees(".footer", "100 of 130 tasks")

	v.do(chromedp.Navigate("http://" + v.address + "/?status=wrong"))
	v.sees("[role=alert]", `"wrong" is not a status`)
}

func severalTabs(v *visit) {
	script := "inventory a1 w1 \n phase w1 index=1 title=Scan \n"
	for i := 1; i <= 60; i++ {
		script += fmt.Sprintf("agent w1 index=%d phaseIndex=1 state=start label=scan:%[1]d promptPreview=look\n", i)
	}
	v.emit("%s", script)
	v.open("a1")
	v.click(".home button")
	v.click("a.row")
	v.sees("summary.agent .title", "^scan:1,.*,scan:60$")
	v.eval(`[$$("summary.agent")[29].click(), $$("summary.agent")[29].focus(), $(".panel").scrollTop = 700]`)
	const place = `[$(".panel").scrollTop, document.activeElement.querySelector(".title").textContent, $$(".phase details[open]").length]`

	v.emit("agent w1 index=30 phaseIndex=1 state=done label=scan:30 resultPreview=clean \n inventory a1 w1 b9 \n notification a1 status=completed summary=fine")
	v.sees(".phase details[open] [data-text=Result] dd", "^clean$")
	v.until(`$$(".tab .sign").map((e) => e.dataset.state)`, "^completed,running$")
	v.until(place, "^700,scan:30,1$")

	v.press("[")
	v.sees(status+", [data-text=Summary] dd", "^Completedreported,fine$")
	v.press("]")
	v.until(place, "^700,scan:30,1$")

	v.do(chromedp.Reload())
	v.sees("[role=tab]", "^Tasks2,job a1,job w1$")
	v.click(`[aria-label="Close job a1"]`)
	v.sees("[role=tab]", "^Tasks2,job w1$")
	v.sees(frontTab, "job w1")
}

func reconnecting(v *visit) {
	v.emit("inventory a1 a2")
	v.open("a1")
	v.eval(`location.hash = "task=a2"`)
	v.sees("[role=tab]", "job a1,job a2")

	v.stopHTTP()
	v.sees(".outage", "connection is lost")
	v.emit("notification a1 status=failed \n progress a2 usage.total_tokens=42")
	v.startHTTP()
	v.sees(tokens, "^42$")
	v.until(`$$(".tab .sign").map((e) => e.dataset.state)`, "^failed,running$")
	v.sees(".outage", "^$")

	v.Rebuild(protocol.RebuildRequest{})
	v.emit("progress a2 usage.total_tokens=43")
	v.sees(tokens, "^43$")
}

func ended(v *visit) {
	// The browser's own clock is three hours fast.
	if _, err := chromedp.Call(v.window, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{
		Source: `{ const now = Date.now; globalThis.ahead = 3 * 3600e3; Date.now = () => now() + ahead }`,
	}); err != nil {
		v.t.Fatal(err)
	}
	ago := func(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339Nano) }
	v.emit("started a1 written_at=%s \n progress a1 written_at=%s", ago(20*time.Minute), ago(10*time.Minute-time.Second))
	v.open("a1")
	v.sees(elapsed, `^2\dm \d\ds$`)
	before := v.eval(fmt.Sprintf("$(%q).textContent", elapsed))
	v.until(fmt.Sprintf("$(%q).textContent !== %q", elapsed, before), "true")
	v.sees(`[data-figure="Silent for"] dd`, `^1\dm`)

	v.Import(v.output)
	v.sees(status, "^Endedinferred$")
	v.sees(".notice", "run closed.*process exited")
	v.sees(elapsed+`, [data-figure="Silent for"]`, "^10m 01s$")
}

func replay(v *visit) {
	v.emit("inventory a1 \n progress a1 usage.total_tokens=100 \n progress a1 usage.total_tokens=250 \n inventory \n notification a1 status=completed")
	v.open("a1")
	v.sees(status, "Completed")
	v.click("[name=replay]")
	v.sees(".frame pre", "task_notification")
	v.eval(`$(".slider input").focus()`)

	v.press(kb.Home + kb.ArrowRight)
	v.sees(".slider output", "Event 2 of 5")
	v.sees(status+","+tokens+", .frame pre", `^Running,100,.*"total_tokens": 100`)

	// Between the drop and the result, no outcome is shown.
	v.press(kb.ArrowRight + kb.ArrowRight)
	v.sees(status+", .notice, .frame h2 code", "^Finishingawaiting its result,background_tasks_changed$")
	v.press(kb.End)
	v.sees(status+","+tokens, "^Completedreported,250$")
}

func keyboard(v *visit) {
	start := time.Now().Add(-time.Minute)
	v.emit("started w1 written_at=%s \n inventory w1 b1 b2 \n agent w1 index=1 label=scout state=done tokens=5 startedAt=%d durationMs=30000 \n progress w1 usage.total_tokens=5",
		start.UTC().Format(time.RFC3339), start.UnixMilli())
	v.open("")
	v.sees(titles, "^job b2,job b1,job w1$")
	v.press("jo" + kb.ArrowDown + kb.ArrowDown + kb.Enter)
	v.sees("[role=tab]", "^Tasks3,job b2,job w1$")
	v.sees("summary.agent .title", "scout")
	v.press("j" + "j" + kb.Enter)
	v.sees("details[open] > .previews", "5 tokens")

	v.press("2")
	v.sees("[data-timeline=agents] .lane", "^scout30s$")
	v.sees("[data-timeline=run] .lane .title", "^job w1,job b1,job b2$")
	v.until(`$(".chart .steps")?.getAttribute("d")`, "V2.00$")

	v.press("x")
	v.sees(frontTab, "job b2")
	v.press(kb.Escape)
	v.until(`document.activeElement.querySelector(".title")?.textContent`, "^job w1$")
}

func markup(v *visit) {
	const text = `<img src=x id=planted onerror=alert(1)><script>alert(2)</script>`
	v.emit("started w1 description=%[1]q \n phase w1 index=1 title=%[1]q \n agent w1 index=1 phaseIndex=1 state=done label=%[1]q resultPreview=%[1]q \n"+
		"notification w1 status=failed summary=%[1]q output_file=%[1]q", text)
	const literal = `<img src=x id=planted onerror=alert\(1\)><script>alert\(2\)</script>`
	v.open("")
	v.sees(titles, "^"+literal+"$")
	v.click("a.row")
	for _, selector := range []string{"h1", frontTab, ".phase > summary", "[data-text=Result]", ".facts"} {
		v.sees(selector, literal)
	}
	v.click("[name=replay]")
	v.sees(".frame pre", literal)
	v.until(`document.querySelectorAll("#planted, body script").length`, "^0$")
	v.until(`(() => { try { document.body.innerHTML = "<b>" } catch (error) { return error } })()`, "TrustedHTML")
}

func stop(v *visit) {
	run := v.OpenStoppable(agenttest.Frames("s2", "inventory b2"))
	v.emit("inventory b1")
	v.open("b1")
	v.sees(status+", .stop", "^Running$")

	v.eval(`location.hash = "task=b2"`)
	v.click(".stop")
	v.sees(".stop", "Really stop")
	v.click(".stop")
	v.sees("[role=alert]", "Not stopped.*does not answer")

	if _, err := protocol.ServeOwner(v.t.Context(), v.JS.Conn(), run, func(context.Context, protocol.OwnerRequest) error { return nil }); err != nil {
		v.t.Fatal(err)
	}
	v.click(".stop")
	v.click(".stop")
	v.sees(status+", [role=alert]", "^Runningstop requested$")
}
