package page_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tasklog-dev/tasklog/api/httpapi"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

const token = "open-sesame"

// startBrowser skips the test if there is no browser, except in CI.
func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not installed")
	} else if err != nil {
		t.Fatal(err)
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WindowSize(1200, 700),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Env("HOME=" + t.TempDir()), chromedp.StartTimeout(time.Minute),
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(release)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// pageTest is a browser window on a log of its own, with one agent that is being recorded.
type pageTest struct {
	*logtest.Log
	t      *testing.T
	window context.Context

	address  string
	config   httpapi.Config
	stopHTTP func()
	agent    agenttest.Agent
	output   string
}

func newPageTest(browser context.Context, t *testing.T) *pageTest {
	p := &pageTest{Log: logtest.New(t), t: t, address: "127.0.0.1:0", agent: agenttest.Agent{Session: "s1"}}
	p.config = httpapi.Config{
		Token:  token,
		Output: &httpapi.OutputConfig{Dir: t.TempDir(), Redact: ingest.Options{}.RedactExcerpt},
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	p.startHTTP()
	window, closeWindow := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	t.Cleanup(closeWindow)
	p.window = window
	p.do() // opens the window
	return p
}

// startHTTP serves on the address that was used before, if any.
func (p *pageTest) startHTTP() {
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		p.t.Fatal(err)
	}
	p.address = listener.Addr().String()
	config := p.config
	p.stopHTTP = p.Go(func(ctx context.Context) error { return httpapi.Serve(ctx, listener, p.JS, config) })
}

// open follows the link that `tasklog ui` prints.
func (p *pageTest) open(task string) {
	p.t.Helper()
	p.do(chromedp.Navigate(httpapi.LoginURL("http://"+p.address, token, httpapi.LoginOptions{Task: task})))
	p.waitForText(".connection", "Live")
}

// visit goes to an address within the page, as the browser's Back button would, without loading it again.
func (p *pageTest) visit(link string) {
	p.t.Helper()
	p.eval(fmt.Sprintf(`[history.pushState(null, "", %q), dispatchEvent(new PopStateEvent("popstate"))]`, link))
}

// importFile records one of the recordings of Claude Code in the repository's testdata.
func (p *pageTest) importFile(name string) {
	p.t.Helper()
	text, err := os.ReadFile("../../../../testdata/claude/" + name)
	if err != nil {
		p.t.Fatal(err)
	}
	p.Import(string(text))
}

// emit records more frames of the agent.
func (p *pageTest) emit(script string, args ...any) {
	p.t.Helper()
	p.output += p.agent.Frames(fmt.Sprintf(script, args...))
	p.ImportWith(p.output, ingest.Options{KeepOpen: true})
}

func (p *pageTest) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.window, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// eval returns the value of an expression as text. In it, $ and $$ select elements outside the inactive panels.
func (p *pageTest) eval(expression string) string {
	p.t.Helper()
	const finders = `const $$ = (s) => [...document.querySelectorAll(s)].filter((e) => !e.closest("[inert]")), $ = (s) => $$(s)[0];`
	text, err := chromedp.Run(p.window, chromedp.Evaluate[string]("{"+finders+"Promise.resolve("+expression+").then(String)}", chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return text
}

// waitFor waits for an expression's value to match a pattern.
func (p *pageTest) waitFor(expression, pattern string) {
	p.t.Helper()
	var got string
	defer func() {
		if p.t.Failed() {
			p.t.Logf("it was %q", got)
		}
	}()
	want := regexp.MustCompile("(?s)" + pattern)
	logtest.Until(p.t, expression+" matches "+pattern, func() bool {
		got = p.eval(expression)
		return want.MatchString(got)
	})
}

// waitForText waits for the texts of some elements, with commas between them, to match a pattern.
func (p *pageTest) waitForText(selector, pattern string) {
	p.t.Helper()
	p.waitFor(fmt.Sprintf("$$(%q).map((e) => e.textContent)", selector), pattern)
}

func (p *pageTest) click(selector string) {
	p.t.Helper()
	p.waitFor(fmt.Sprintf("$$(%q).slice(0, 1).map((e) => e.click()).length", selector), "1")
}

func (p *pageTest) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// middleOf waits for an element, and returns the place of its middle in the window.
func (p *pageTest) middleOf(selector string) (x, y float64) {
	p.t.Helper()
	p.waitFor(fmt.Sprintf("Boolean($(%q))", selector), "true")
	place := p.eval(fmt.Sprintf("((r) => [r.x + r.width / 2, r.y + r.height / 2])($(%q).getBoundingClientRect())", selector))
	if _, err := fmt.Sscanf(place, "%g,%g", &x, &y); err != nil {
		p.t.Fatal(err)
	}
	return x, y
}

func (p *pageTest) setZone(name string) {
	p.t.Helper()
	if _, err := chromedp.Call(p.window, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name}); err != nil {
		p.t.Fatal(err)
	}
}
