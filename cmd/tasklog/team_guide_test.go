package main

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// natsServerMain is the command nats-server on the tests' PATH. It has the flags and the code of the real one.
func natsServerMain() {
	flags := flag.NewFlagSet("nats-server", flag.ExitOnError)
	options, err := server.ConfigureOptions(flags, os.Args[1:], server.PrintServerAndExit, flags.Usage, server.PrintTLSHelpAndDie)
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	s, err := server.NewServer(options)
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
}

// teamGuide runs the blocks of the guide, with loopback addresses for its hosts and free ports for its own.
type teamGuide struct {
	*account
	names *strings.Replacer
	// blocks holds those that have not been run yet.
	blocks []string
}

// command returns the next block as a command for one of the guide's hosts.
func (g *teamGuide) command(node string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", g.names.Replace(g.blocks[0]))
	cmd.Dir = "../.."
	cmd.Env = append(g.environment(), "NODE="+g.names.Replace(node))
	return cmd
}

// run runs the next block, whose output must match each of the patterns and must not mention permissions.
func (g *teamGuide) run(patterns ...string) {
	g.t.Helper()
	output, err := g.command("").CombinedOutput()
	if err != nil || strings.Contains(strings.ToLower(string(output)), "permission") {
		g.t.Fatalf("%s\nended with %v, and printed:\n%s", g.blocks[0], err, output)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(output) {
			g.t.Errorf("%s\ndid not print %q:\n%s", g.blocks[0], pattern, output)
		}
	}
	g.blocks = g.blocks[1:]
}

// start starts the next block on each of the nodes, and waits until isUp holds for all. It returns how to stop them.
func (g *teamGuide) start(isUp func(node string) bool, nodes ...string) (stop func()) {
	g.t.Helper()
	var started []*exec.Cmd
	stop = func() {
		for _, cmd := range started {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
		}
		started = nil
	}
	g.t.Cleanup(stop)
	for _, node := range nodes {
		cmd := g.command(node)
		cmd.Stderr = g.t.Output()
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := cmd.Start(); err != nil {
			g.t.Fatal(err)
		}
		started = append(started, cmd)
	}
	for _, node := range nodes {
		logtest.Until(g.t, node+" is up", func() bool { return isUp(node) })
	}
	g.blocks = g.blocks[1:]
	return stop
}

func (g *teamGuide) natsListens(node string) bool {
	conn, err := net.Dial("tcp", g.names.Replace(node+":4222"))
	return err == nil && conn.Close() == nil
}

func (g *teamGuide) serviceIsHealthy(node string) bool {
	response, err := http.Get(g.names.Replace("http://" + node + ":8080/healthz"))
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func TestTheTeamGuide(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("it needs several loopback addresses, and an election")
	}
	page, err := os.ReadFile("../../docs/guides/team-server.md")
	if err != nil {
		t.Fatal(err)
	}
	tested, _, _ := strings.Cut(string(page), "## With Docker Compose")
	names := []string{"nats-server", "nats-server", "nats-1", "127.0.0.1", "nats-2", "127.0.0.2", "nats-3", "127.0.0.3"}
	for _, port := range []string{"4222", "6222", "8080"} {
		names = append(names, port, fmt.Sprint(logtest.UnusedPort()))
	}
	g := &teamGuide{account: newAccount(t), names: strings.NewReplacer(names...)}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(tested, -1) {
		g.blocks = append(g.blocks, block[1])
	}

	g.run()
	stopNATS := g.start(g.natsListens, "nats-1")
	stopService := g.start(g.serviceIsHealthy, "nats-1")
	g.run(`Stored \d+ new frames`, "w45xviope +workflow +completed", "1 replica")
	g.run("of 1 run")
	stopService()
	stopNATS()

	g.start(g.natsListens, "nats-1", "nats-2", "nats-3")
	g.start(g.serviceIsHealthy, "nats-1", "nats-2")
	g.run("3 replicas", "Tasks +1 completed")
	if len(g.blocks) > 0 {
		t.Errorf("these blocks were not run: %q", g.blocks)
	}
}
