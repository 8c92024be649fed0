package page_test

import (
	"fmt"
	"os"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

// recordHistory records tasks of today and yesterday, in two projects of which one lies within the other.
func (p *pageTest) recordHistory() {
	p.t.Helper()
	ended := func(task, title, status string, ago time.Duration, tokens int) string {
		at := time.Now().Add(-ago).UTC().Format(time.RFC3339)
		return fmt.Sprintf("started %s is_backgrounded=true description=%q timestamp=%s \n notification %[1]s status=%[4]s usage.total_tokens=%d\n", task, title, at, status, tokens)
	}
	p.Import(agenttest.Frames("shop", "init cwd=/ann/shop\n"+ended("b1", "Test", "failed", 24*time.Hour, 0)+ended("b2", "Test", "failed", 0, 0)+
		ended("a1", "Review", "completed", 0, 9000)+"inventory w1 \n agent w1 index=1 state=error \n notification w1 status=completed"))
	p.Import(agenttest.Frames("docs", "init cwd=/ann/shop/docs\n"+ended("b3", "Test more", "failed", 0, 0)+ended("a2", "Read", "completed", 0, 100)+
		ended("a3", "Read", "completed", 0, 200)+ended("b4", "Test", "failed", 50*24*time.Hour, 0)))
	p.ImportWith(fmt.Sprintf(`{"tasklog":1,"source":"etl","session":"n","task":"t1","status":"waiting","title":"Approve"}
{"tasklog":1,"source":"etl","session":"n","task":"t3","status":"running","title":"Busy"}
{"tasklog":1,"source":"etl","session":"m","task":"t2","status":"running","kind":"agent","title":"Load","time":%q}
`, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)), ingest.Options{KeepOpen: true})
}

func overview(p *pageTest) {
	p.setZone(zoneAtNoon())
	p.recordHistory()
	p.open("")
	p.press("g")
	p.waitForText("[data-card] :is(.total, .title)", "^1,Approve,1,Load,2,Busy,Load,1,job w1$")
	p.waitForText("[data-ranking=failures] .rank", "^Test2,Test more1,shop2,docs1,claude-code3$")
	p.waitForText("[data-ranking=spending] [data-by=title] .rank", "^Review9k,Read300$")
	p.waitFor(`$$("[data-chart=outcomes] .whole").map((e) => e.title.split(": ")[1])`, "^1 failed,2 failed, 4 completed, 3 live$")

	// Each count is that of the list that it leads to.
	const counts = `$$(".total, [data-figure=Tasks] a, [data-figure=Failed] a, .legend a, [data-chart=outcomes] .piece, [data-ranking=failures] .rank")`
	const links = 18
	p.waitFor("(globalThis.links = "+counts+").length", fmt.Sprintf("^%d$", links))
	for i := range links {
		want := p.eval(fmt.Sprintf(`((e) => parseInt(e.querySelector(".amount")?.textContent ?? (e.textContent || e.title.split(": ")[1])))(links[%d])`, i))
		p.eval(fmt.Sprintf("links[%d].click()", i))
		p.waitForText(".position", "^"+want+" tasks?$")
	}

	p.press("g")
	p.click("[aria-label=Period] button:last-child")
	p.waitFor("location.hash", "^#view=overview&days=90$")
	p.do(chromedp.Reload())
	p.waitForText("[data-figure=Failed] a", "^4$")
}

func demo(p *pageTest) {
	p.stopHTTP()
	p.config.Demo = true
	p.startHTTP()
	p.emit("inventory w1 b1")
	p.open("w1")
	p.waitForText(".demo", "This is a demo")
	p.emit("notification b1 status=failed")
	p.click(".demo a")
	p.waitForText("h1, "+status, "^job b1,Failed")
	p.stopHTTP()
	p.waitForText(".outage, .demo", "^The demo has ended. Run tasklog demo[^,]*, or tasklog install[^,]*$")
}

// everyView checks that each view fits a narrow window and, if AXE_CORE names the script of axe-core, that it has no
// serious fault of accessibility. That check is slow, so it sees each view at one width and in one theme.
func everyView(p *pageTest) {
	p.recordHistory()
	p.importFile("workflow-retry.jsonl")
	p.importFile("agent-resumed.jsonl")
	fmt.Fprintln(p.startCommand("x1"), "compiling")
	p.open("")
	hasAxe := p.loadAxe()

	for i, view := range []struct{ link, loaded string }{
		{"/?group=run&all=true&text=e", ".group .note:not(:empty)"},
		{"/#view=overview", "[data-ranking=spending] .rank"},
		{"/#task=x1", ".screen"},
		{"/#task=w79y05fvv&view=timeline", "[data-timeline=run]"},
		{"/#task=af9b6ddf9cee23112", ".life"},
		{"/#task=w79y05fvv&view=replay", "[aria-busy=false] .changes"},
	} {
		p.visit(view.link)
		p.waitFor(fmt.Sprintf("Boolean($(%q))", view.loaded), "true")
		widths := [][]int64{{390, 960}, {960, 390}}[i%2]
		for _, width := range widths {
			p.do(chromedp.EmulateViewport(width, 700))
			const outside = `$$(".panel :is(a, button, input, select, .started)").filter((e) => e.getBoundingClientRect().right > innerWidth)`
			const undated = `$$("a.row .started").filter((e) => !e.checkVisibility())`
			p.waitFor("[..."+outside+", ..."+undated+"].map((e) => e.outerHTML)", "^$")
		}
		if hasAxe {
			p.eval(fmt.Sprintf("document.documentElement.dataset.theme = %q", []string{"light", "dark", "light"}[i%3]))
			const faults = `axe.run({ preload: false, resultTypes: ["violations"] }).then(({ violations }) =>
				violations.filter((v) => ["serious", "critical"].includes(v.impact)).map((v) => v.id + ": " + v.nodes[0].html))`
			if found := p.eval(faults); found != "" {
				p.t.Errorf("%s at %d px: %s", view.link, widths[1], found)
			}
		}
	}
}

// loadAxe reports false if axe-core is not installed, except in CI.
func (p *pageTest) loadAxe() bool {
	path := os.Getenv("AXE_CORE")
	if path == "" && os.Getenv("CI") == "" {
		p.t.Log("AXE_CORE is not set, so accessibility is not checked")
		return false
	}
	script, err := os.ReadFile(path)
	if err != nil {
		p.t.Fatalf("read AXE_CORE: %v", err)
	}
	if _, err := chromedp.Run(p.window, chromedp.Evaluate[bool](string(script)+";true")); err != nil {
		p.t.Fatal(err)
	}
	return true
}
