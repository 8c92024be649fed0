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

// visit is a browser window on a log of its own, with one agent that is being recorded.
type visit struct {
	*logtest.Log
	t      *testing.T
	window context.Context

	address  string
	stopHTTP func()
	agent    agenttest.Agent
	output   string
}

func newVisit(browser context.Context, t *testing.T) *visit {
	v := &visit{Log: logtest.New(t), t: t, address: "127.0.0.1:0", agent: agenttest.Agent{Session: "s1"}}
	v.startHTTP()
	window, closeWindow := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	t.Cleanup(closeWindow)
	v.window = window
	v.do()
	return v
}

// startHTTP serves on the address that was used before, if any.
func (v *visit) startHTTP() {
	listener, err := net.Listen("tcp", v.address)
	if err != nil {
		v.t.Fatal(err)
	}
	v.address = listener.Addr().String()
	config := httpapi.Config{Token: token, Logger: slog.New(slog.NewTextHandler(v.t.Output(), nil))}
	v.stopHTTP = v.Go(func(ctx context.Context) error { return httpapi.Serve(ctx, listener, v.JS, config) })
}

// open follows the link that `tasklog ui` prints.
func (v *visit) open(task string) {
	v.t.Helper()
	v.do(chromedp.Navigate(httpapi.LoginURL("http://"+v.address, token, httpapi.LoginOptions{Task: task})))
	v.sees(".connection", "Live")
}

// emit has the agent say more.
func (v *visit) emit(script string, args ...any) {
	v.t.Helper()
	v.output += v.agent.Frames(fmt.Sprintf(script, args...))
	v.ImportWith(v.output, ingest.Options{KeepOpen: true})
}

func (v *visit) do(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	if err := chromedp.Do(v.window, steps...); err != nil {
		v.t.Fatal(err)
	}
}

// eval returns the value of an expression as text. $ and $$ find what is not in a panel behind.
func (v *visit) eval(expression string) string {
	v.t.Helper()
	const finders = `const $$ = (s) => [...document.querySelectorAll(s)].filter((e) => !e.closest("[inert]")), $ = (s) => $$(s)[0];`
	text, err := chromedp.Run(v.window, chromedp.Evaluate[string]("{"+finders+"String("+expression+")}"))
	if err != nil {
		v.t.Fatalf("%s: %v", expression, err)
	}
	return text
}

// until waits for an expression's value to match a pattern.
func (v *visit) until(expression, pattern string) {
	v.t.Helper()
	var got string
	defer func() {
		if v.t.Failed() {
			v.t.Logf("it was %q", got)
		}
	}()
	want := regexp.MustCompile("(?s)" + pattern)
	logtest.Until(v.t, expression+" matches "+pattern, func() bool { got = v.eval(expression); return want.MatchString(got) })
}

// sees waits for the texts of some elements, with commas between them, to match a pattern.
func (v *visit) sees(selector, pattern string) {
	v.t.Helper()
	v.until(fmt.Sprintf("$$(%q).map((e) => e.textContent)", selector), pattern)
}

func (v *visit) click(selector string) {
	v.t.Helper()
	v.until(fmt.Sprintf("$$(%q).slice(0, 1).map((e) => e.click()).length", selector), "1")
}

func (v *visit) press(keys string) {
	v.t.Helper()
	v.do(chromedp.KeyEvent(keys))
}
