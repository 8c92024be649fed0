package outfile

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileStaysWithinItsLimitAndSaysWhatItLacks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		limit := MinLimit + random.Int64N(1<<random.IntN(20))
		output := make([]byte, random.Int64N(3*limit))
		for i := range output {
			output[i] = byte('a' + random.IntN(26))
		}
		f, err := Dir(t.TempDir()).Create("x", limit)
		must(t, err)
		for rest := output; len(rest) > 0; {
			n, _ := f.Write(rest[:1+random.IntN(len(rest))])
			rest = rest[n:]
		}
		tail, loss := f.Finish()
		must(t, f.Close())
		saved, _ := os.ReadFile(f.Path)
		start, end, cut := strings.Cut(string(saved), "\n[tasklog: "+loss+"]\n")
		whole := string(output)
		withinLimit := int64(len(saved)) <= limit
		lossReported := cut == (loss != "")
		tailCorrect := tail == string(lastBytes(output, maxTail))
		contentCorrect := start == whole
		if cut {
			contentCorrect = end != "" && strings.HasPrefix(whole, start) && strings.HasSuffix(whole, end)
		}
		if !withinLimit || !lossReported || !tailCorrect || !contentCorrect {
			t.Fatalf("%d bytes under a limit of %d gave a file of %d and the loss %q", len(output), limit, len(saved), loss)
		}
	}
}

func TestOnlyAFileNamedForItsTaskIsOpened(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	dir := Dir(at("output"))
	must(t, dir.Prepare())
	for _, name := range []string{"private", "private.log", "b1.output", "agent-a1.jsonl", "output/x1.log"} {
		must(t, os.WriteFile(at(name), []byte(name), 0o600))
	}
	must(t, os.Symlink(at("agent-a1.jsonl"), at("a1.output")))
	must(t, os.Symlink(at("private"), at("b2.output")))
	must(t, os.Symlink(at("private"), at("output/x2.log")))
	must(t, syscall.Mkfifo(at("b3.output"), 0o600))
	must(t, os.Mkdir(at("b4.output"), 0o700))

	const agent, exec = tasklog.SourceClaudeCode, tasklog.SourceExec
	for _, c := range []struct {
		source           tasklog.Source
		task, path, want string
	}{
		{agent, "b1", at("b1.output"), "b1.output"},
		{agent, "a1", at("a1.output"), "agent-a1.jsonl"},
		{exec, "x1", at("private"), "output/x1.log"},
		{agent, "b1", "", ""},
		{agent, "b1", at("private"), ""},
		{agent, "b1", "b1.output", ""},
		{agent, "b2", at("b2.output"), ""},
		{agent, "b3", at("b3.output"), ""},
		{agent, "b4", at("b4.output"), ""},
		{exec, "x2", at("output/x2.log"), ""},
		{exec, "../private", at("private.log"), ""},
	} {
		var got []byte
		file, err := dir.Open(&tasklog.Task{Source: c.source, TaskID: c.task, OutputFile: c.path})
		if err == nil {
			got, _ = io.ReadAll(file)
			file.Close()
		}
		if string(got) != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v: read %q, %v", c, got, err)
		}
	}
}

func TestSeekLastLines(t *testing.T) {
	long := strings.Repeat("x", 100_000) + "\n"
	for _, c := range []struct {
		text string
		n    int
		want string
	}{{"", 1, ""}, {"a\nb\n", 0, ""}, {"a\nb\n", 1, "b\n"}, {"a\nb", 1, "b"}, {"a\n\n", 1, "\n"}, {"a\nb\n", 5, "a\nb\n"}, {long + long + long, 2, long + long}} {
		file, err := os.Create(filepath.Join(t.TempDir(), "f"))
		must(t, err)
		_, _ = file.WriteString(c.text)
		must(t, SeekLastLines(file, c.n))
		if got, _ := io.ReadAll(file); string(got) != c.want {
			t.Errorf("the last %d of %.20q are %.20q", c.n, c.text, got)
		}
		file.Close()
	}
}

func TestASweepKeepsFilesThatAreRecentOrInUse(t *testing.T) {
	dir, now := Dir(t.TempDir()), time.Now()
	for task, age := range map[string]time.Duration{"old": 2 * retention, "quiet": 2 * retention, "recent": retention / 2} {
		f, err := dir.Create(task, MinLimit)
		must(t, err)
		must(t, os.Chtimes(f.Path, now, now.Add(-age)))
		defer f.Close()
		if task != "quiet" {
			must(t, f.Close())
		}
	}
	dir.Sweep(now)
	for task, want := range map[string]bool{"old": false, "quiet": true, "recent": true} {
		if _, err := os.Stat(dir.path(task)); (err == nil) != want {
			t.Errorf("%s: %v", task, err)
		}
	}
}
