package page_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

const focusedTitle = `document.activeElement.querySelector(":scope > * > .title, :scope > .title")?.textContent`

// startedAt returns a line of a script that starts a background task.
func startedAt(task string, at time.Time) string {
	return fmt.Sprintf("started %s is_backgrounded=true timestamp=%s\n", task, at.UTC().Format(time.RFC3339))
}

// zoneAtNoon returns a time zone in which it is about noon, so that no test runs over midnight.
func zoneAtNoon() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

func datesAndWords(p *pageTest) {
	p.setZone("America/Los_Angeles")
	p.emit("%s", startedAt("b1", time.Date(2020, 3, 1, 7, 0, 0, 0, time.UTC))+startedAt("b2", time.Date(2020, 3, 2, 7, 0, 0, 0, time.UTC))+
		startedAt("b3", time.Now().Add(-24*time.Hour))+`started b4 is_backgrounded=true description="Run the tests"`+"\n"+startedAt("b5", time.Now()))
	p.open("")
	p.visit("/?since=2020-03-01&until=2020-03-02&all=false")
	p.waitForText(titles, "^job b2$")
	p.waitFor(`$$(".field").filter((e) => e.checkVisibility()).map((e) => e.textContent + " " + e.control.value)`, "^Since 2020-03-01,Before 2020-03-02$")
	p.waitFor(`$("[name=all]").checked`, "false")

	p.visit("/")
	p.press("/" + kb.Backspace + "tests run ")
	p.waitForText(titles, "^Run the tests$")
	p.press(kb.Escape)
	p.waitFor("["+focusedTitle+", location.search]", `^Run the tests,\?text=tests\+run\+$`)

	p.setZone(zoneAtNoon())
	p.do(chromedp.Navigate("http://" + p.address + "/?text=job"))
	p.waitForText(titles, "^job b5,job b3")
	for period, want := range map[string]string{"Today": "^job b5$", "Yesterday": "^job b3$"} {
		p.eval(fmt.Sprintf(`((s) => [s.value = [...s.options].find((o) => o.text === %q).value, s.dispatchEvent(new Event("change"))])($("[name=period]"))`, period))
		p.waitForText(titles, want)
	}
}

func heldRows(p *pageTest) {
	var script strings.Builder
	for i := range 205 {
		fmt.Fprintf(&script, "started b%d is_backgrounded=true\n", 1000+i)
	}
	p.emit("%s", script.String())
	p.open("")
	x, y := p.middleOf("a.row")
	p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	p.emit("started b2000 is_backgrounded=true \n started b2001 is_backgrounded=true \n notification b1204 status=failed")
	p.waitForText(".news", "^2 new$")
	p.waitFor(fmt.Sprintf(`document.elementFromPoint(%g, %g).closest("a.row").textContent`, x, y), "^job b1204.*Failed")

	// The next page follows the rows that were on show, and takes the focus.
	p.click(".turns a")
	p.waitForText(".position", "^103–202 of 207 tasks$")
	p.waitFor(focusedTitle, "^job b1104$")
	p.click(".turns a:last-child")
	p.waitForText(".position, .turns a", "^203–207 of 207 tasks,First page,Previous page$")
	p.click(".turns a:last-child")
	p.waitFor(focusedTitle, "^job b1104$")
	p.click(".turns a")
	p.waitForText(".position", "^1–100 of 207 tasks$")
	p.waitFor(focusedTitle, "^job b2001$")

	p.eval(`$(".panel").scrollTop = 1500`)
	p.press("j")
	p.waitFor(`$(".panel").scrollTop > 1300 && `+focusedTitle, `^job b11[56]\d$`)
	p.emit("started b2002 is_backgrounded=true")
	p.waitForText(".news", "^1 new$")
	p.click(".news button")
	p.waitFor(`[$(".panel").scrollTop, $$(".news").length, `+focusedTitle+"]", "^0,0,job b2002$")
}

func oneRun(p *pageTest) {
	now := time.Now()
	p.emit("%s", startedAt("b1", now)+startedAt("b2", now)+startedAt("b3", now)+"notification b2 status=failed \n notification b3 status=failed")
	p.Import(agenttest.Frames("s2", startedAt("b9", now.Add(-time.Hour))+"notification b9 status=failed"))
	p.open("")
	p.visit("/?status=failed&group=run")
	p.click(".group a")
	p.waitFor("location.search", `^\?status=failed&group=run&run=\w+&show=timeline$`)
	p.waitForText(".lane .title, "+titles, "^job b2,job b3$")
	p.press("/" + kb.Backspace + "job b3" + kb.Enter)
	p.waitFor(focusedTitle, "^job b3$")
	p.click(".run-view button")
	p.waitForText(".lane .title, "+titles, "^job b3$")
}

func slowAndAway(p *pageTest) {
	p.emit("inventory b1 b2 \n notification b2 status=failed")
	p.open("")
	p.waitForText(titles, "^job b2,job b1$")

	p.eval(`((real) => { fetch = (...args) => new Promise((resolve) => (globalThis.answer = () => { fetch = real; resolve(real(...args)) })) })(fetch)`)
	p.visit("/?status=failed")
	p.waitFor(`$$("a.row").length`, "^0$")
	p.waitForText(".connection, .loading", "^Loading,Loading…$")
	p.eval("answer()")
	p.waitForText(".connection, "+titles, "^Live,job b2$")

	p.stopHTTP()
	p.waitForText(".outage", "run tasklog ui")
	p.visit("/?status=running")
	p.waitForText(".connection, .empty h2, "+titles, "^Offline,These tasks cannot be read$")
	p.startHTTP()
	p.waitForText(".connection, .empty h2, "+titles, "^Live,job b1$")
}

func emptyLog(p *pageTest) {
	p.open("")
	p.waitForText(".empty", "tasklog install.*tasklog demo")
	p.emit("started b1 \n notification b1 status=completed")
	p.waitForText(".empty", "1 task is hidden.*foreground.*Show 1 hidden.*tasklog install")
	p.click(".empty a")
	p.waitForText(titles, "^job b1$")
}
