package faults

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/tidwall/gjson"
)

var binary = flag.String("tasklog", "", "the binary to test; by default one is built")

// asServer is the entry in the environment that makes the test binary act as nats-server.
const asServer = "FAULTS_NATS_SERVER=1"

func TestMain(m *testing.M) {
	run := func() error { return runTests(m) }
	if name, _, _ := strings.Cut(asServer, "="); os.Getenv(name) != "" {
		run = runServer
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	flag.Parse()
	if *binary == "" {
		dir, err := os.MkdirTemp("", "tasklog-faults")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*binary, err = build(dir)
		if err != nil {
			return err
		}
	}
	m.Run()
	return nil
}

// build builds the tasklog command in dir with extra flags for go build, and returns its path.
func build(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "tasklog")
	args := slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}, flags, []string{"../../../cmd/tasklog"})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tasklog: %w\n%s", err, output)
	}
	return path, nil
}

// runServer reads its command line and its configuration as nats-server does.
func runServer() error {
	options, err := server.ConfigureOptions(flag.NewFlagSet("nats-server", flag.ExitOnError), os.Args[1:], nil, nil, nil)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// eventually is like logtest.Until, with more time for conditions that take a process start or an election.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// wantJSON checks a JSON text against pairs of a gjson path and the value expected there.
func wantJSON(t *testing.T, json string, pathsAndValues ...string) {
	t.Helper()
	for pair := range slices.Chunk(pathsAndValues, 2) {
		path, want := pair[0], pair[1]
		if got := gjson.Get(json, path).String(); got != want {
			t.Errorf("%s is %q, want %q, in %.600s", path, got, want, json)
		}
	}
}
