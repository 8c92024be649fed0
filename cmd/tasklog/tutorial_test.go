package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// tutorialTimeout ends a tutorial that hangs. A test that passes never waits for it.
const tutorialTimeout = 3 * time.Minute

// TestTutorial types every command of docs/tutorial.md into one shell, and compares what each prints with
// what the page shows. A command must exit 0, unless the page goes on to show its status with `echo $?`.
func TestTutorial(t *testing.T) {
	t.Parallel()
	steps := readTutorial(t, "../../docs/tutorial.md")
	sh := startTutorialShell(t)
	defer sh.stopTasksAfterFailure()

	for i, step := range steps {
		command := sh.withRealIDs(step.command)
		output, status := sh.run(command)
		sh.learnID(step.output, output)
		want := sh.withRealIDs(step.output)

		// A task reaches the log a moment after exec has returned, so a list is repeated until it is complete.
		isList := strings.HasPrefix(command, "tasklog ls")
		for isList && !sh.matches(output, want) && time.Until(sh.deadline) > tutorialTimeout/2 {
			output, status = sh.run(command)
		}

		if !sh.matches(output, want) {
			t.Fatalf("tutorial.md:%d: %s\nprinted:\n%s\nbut the page shows:\n%s", step.line, command, output, want)
		}
		statusIsShown := i+1 < len(steps) && steps[i+1].command == "echo $?"
		if status != 0 && !statusIsShown {
			t.Fatalf("tutorial.md:%d: %s\nexited with %d", step.line, command, status)
		}
	}
}

// tutorialStep is one command of the page, with the output that is shown below it.
type tutorialStep struct {
	line    int
	command string
	output  string
}

// readTutorial returns the commands of a page in order. Every code block must be a console block that starts
// with a command, so that the page can show nothing that the test does not run.
func readTutorial(t *testing.T, path string) []tutorialStep {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}

	var steps []tutorialStep
	var inBlock, blockHasCommand bool
	for i, line := range strings.Split(string(page), "\n") {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch {
		case inBlock && line == "```":
			inBlock = false
		case inBlock && isCommand:
			blockHasCommand = true
			steps = append(steps, tutorialStep{line: i + 1, command: command})
		case inBlock && blockHasCommand:
			steps[len(steps)-1].output += line + "\n"
		case inBlock:
			t.Fatalf("%s:%d: the block does not start with a command", path, i+1)
		case line == "```console":
			inBlock = true
			blockHasCommand = false
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			t.Fatalf("%s:%d: only console blocks can be tested", path, i+1)
		}
	}
	if len(steps) == 0 {
		t.Fatalf("%s has no commands", path)
	}
	return steps
}

// tutorialShell is the reader's shell. It starts at the root of the repository, with a temporary home folder.
type tutorialShell struct {
	t        *testing.T
	home     string
	deadline time.Time
	// The shell reads commands from input, and answers each with a line in statuses.
	input    io.Writer
	statuses *bufio.Reader
	// lastStatus is what $? must hold when the next command starts.
	lastStatus int
	// realIDs maps the ids that the page shows for exec's tasks to the ids that those tasks got in this test.
	realIDs map[string]string
}

func startTutorialShell(t *testing.T) *tutorialShell {
	t.Helper()
	home := t.TempDir()
	t.Cleanup(func() { stopDaemons(home) })
	deadline := time.Now().Add(tutorialTimeout)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	t.Cleanup(cancel)

	cmd := exec.CommandContext(ctx, "sh")
	cmd.Dir = "../.."
	cmd.Env = append(homeVariables(home), "PATH="+os.Getenv("PATH"), "TZ=UTC")
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	statuses, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait() // each command's status has been checked already
	})
	return &tutorialShell{
		t:        t,
		home:     home,
		deadline: deadline,
		input:    input,
		statuses: bufio.NewReader(statuses),
		realIDs:  map[string]string{},
	}
}

// run returns a command's exit status, and its standard output and error as a terminal would interleave them.
func (sh *tutorialShell) run(command string) (output string, status int) {
	sh.t.Helper()
	// The output goes to a file, because a process that stays in the background could hold a pipe open.
	const script = "(exit %d); { %s\n} </dev/null >\"$HOME/output\" 2>&1; echo $?\n"
	if _, err := fmt.Fprintf(sh.input, script, sh.lastStatus, command); err != nil {
		sh.t.Fatalf("send %s: %v", command, err)
	}
	line, err := sh.statuses.ReadString('\n')
	if err != nil {
		sh.t.Fatalf("the shell ended or timed out during %s: %v", command, err)
	}
	sh.lastStatus, err = strconv.Atoi(strings.TrimSpace(line))
	if err != nil {
		sh.t.Fatalf("read the status of %s: %v", command, err)
	}
	printed, err := os.ReadFile(filepath.Join(sh.home, "output"))
	if err != nil {
		sh.t.Fatal(err)
	}
	return string(printed), sh.lastStatus
}

// stopTasksAfterFailure stops the commands that a failed test has left in the background.
func (sh *tutorialShell) stopTasksAfterFailure() {
	if !sh.t.Failed() {
		return
	}
	for _, id := range sh.realIDs {
		sh.run("tasklog stop " + id)
	}
}

// tutorialTaskID matches the random id that exec gives a task.
var tutorialTaskID = regexp.MustCompile(`\bx[a-z2-7]{10}\b`)

// learnID pairs an id that the page shows for the first time with the id that was printed in its place.
func (sh *tutorialShell) learnID(shown, printed string) {
	shownID := tutorialTaskID.FindString(shown)
	if shownID != "" && sh.realIDs[shownID] == "" {
		sh.realIDs[shownID] = tutorialTaskID.FindString(printed)
	}
}

// withRealIDs does what the page asks of its reader, who types the ids of their own tasks.
func (sh *tutorialShell) withRealIDs(text string) string {
	for shownID, realID := range sh.realIDs {
		text = strings.ReplaceAll(text, shownID, realID)
	}
	return text
}

// matches reports whether a command printed what the page shows, apart from what varies between runs.
func (sh *tutorialShell) matches(printed, shown string) bool {
	printed = strings.ReplaceAll(printed, sh.home, "/home/me")
	return slices.Equal(tutorialLines(printed), tutorialLines(shown))
}

var (
	// tutorialVarying matches a time, a duration, a process id or the digest of a bundle.
	tutorialVarying = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ][\d:.]+|\b(\d+m)?\d+(\.\d)?s\b|pid \d+|sha256:[0-9a-f]{64}`)
	// tutorialSlowLog matches the warnings about a spool, which a recorder prints when the machine is busy.
	tutorialSlowLog = regexp.MustCompile(`(?m)^tasklog: .*(spool|the log).*\n`)
)

// tutorialLines splits output into lines, and removes all that varies, including the widths of columns.
func tutorialLines(output string) []string {
	output = tutorialSlowLog.ReplaceAllString(output, "")
	output = tutorialVarying.ReplaceAllString(output, "…")
	var lines []string
	for line := range strings.Lines(output) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}
