package spool

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// spoolOf writes the steps of some inputs to a spool in a folder, and returns its path.
func spoolOf(t *testing.T, dir string, inputs ...string) string {
	t.Helper()
	s, err := createSpool(dir, "local")
	if err != nil {
		t.Fatal(err)
	}
	for _, input := range inputs {
		for _, step := range stepsOf(t, input) {
			err = errors.Join(err, s.write(step))
		}
	}
	if err := errors.Join(err, s.close()); err != nil {
		t.Fatal(err)
	}
	return s.path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// replayed returns the frames in a spool's text.
func replayed(text string) (frames []string, summary Summary, err error) {
	var steps stepList
	summary, err = Replay(strings.NewReader(text), &steps)
	for _, step := range steps {
		for i := 0; !step.Last && i < len(step.Events); i++ {
			frames = append(frames, string(step.Events[i].Data))
		}
	}
	return frames, summary, err
}

// sameFrame compares two stored frames. Of a result it compares only the id, because the fixtures were made when less
// of one was kept.
func sameFrame(a, b string) bool {
	first, second := wire.Split([]byte(a)), wire.Split([]byte(b))
	return a == b || first.Text("type") == "result" && first.Has("uuid") && first.Text("uuid") == second.Text("uuid")
}

func TestAWholeSpoolIsNeverBroken(t *testing.T) {
	// The recording opens with a frame that is not stored, so its first step is empty.
	text := readFile(t, spoolOf(t, t.TempDir(), readFile(t, "../../../testdata/claude/bash-fail.jsonl")))
	want, _, _ := replayed(text)
	for name, text := range map[string]string{
		"as written":           text,
		"with CRLF and blanks": strings.ReplaceAll(text, "\n", "\r\n\r\n"),
		"of the first release": readFile(t, "testdata/format-1.spool"),
		"with checksums":       readFile(t, "testdata/format-1-checksums.spool"),
	} {
		got, summary, err := replayed(text)
		if err != nil || summary.Broken > 0 || summary.Notes != nil || len(got) < 5 || !slices.EqualFunc(got, want, sameFrame) {
			t.Errorf("%s: got %d of %d frames, the notes %q and %v", name, len(got), len(want), summary.Notes, err)
		}
	}
}

func TestNoChangedByteOfASpoolIsStored(t *testing.T) {
	text := readFile(t, spoolOf(t, t.TempDir(), agenttest.Frames("s", threeShells)))
	want, _, _ := replayed(text)
	for at := range len(text) {
		damaged := []byte(text)
		damaged[at] ^= 1 << (at % 7)
		got, summary, err := replayed(string(damaged))
		for _, frame := range got {
			if !slices.Contains(want, frame) {
				t.Fatalf("after a flip in byte %d, this is stored: %s", at, frame)
			}
		}
		// Two frames may be lost, because a damaged line end joins two lines.
		lost := len(want) - len(got)
		reported := summary.Broken > 0 && errors.Is(err, errDamagedSpool)
		if lost > 2 || (lost > 0 && !reported) {
			t.Fatalf("a flip in byte %d costs %d frames, with %d broken lines and %v", at, lost, summary.Broken, err)
		}
	}
}

func TestForgetLeavesOtherRuns(t *testing.T) {
	dir := t.TempDir()
	secret := agenttest.Frames("secret", threeShells)
	other := agenttest.Frames("other", threeShells)
	mixed := spoolOf(t, dir, secret, other)
	alone := spoolOf(t, dir, secret)
	erased := stepsOf(t, secret)[0].Recording.ID
	inUse, err := Dir{Path: dir}.Forget(func(run string) bool { return run == erased })
	if inUse != nil || err != nil {
		t.Fatalf("got %v, %v", inUse, err)
	}
	left := readFile(t, mixed)
	if frames, _, err := replayed(left); len(frames) != 6 || err != nil || strings.Contains(left, "secret") {
		t.Errorf("%d frames are left, with %v:\n%s", len(frames), err, left)
	}
	if paths, _ := filepath.Glob(filepath.Join(dir, "*")); len(paths) != 1 {
		t.Errorf("%s should be gone, and the folder has %v", alone, paths)
	}
}

// stepList is an [appender.Sink] that only collects.
type stepList []appender.Step

func (l *stepList) Put(step appender.Step) error {
	*l = append(*l, step)
	return nil
}

func stepsOf(t *testing.T, input string) []appender.Step {
	t.Helper()
	var steps stepList
	if _, err := decode.All(&steps, strings.NewReader(input), decode.Options{}, decode.CloseUnless(false)); err != nil {
		t.Fatal(err)
	}
	return steps
}

const threeShells = "started b1\nnotification b1 status=completed\nstarted b2\nnotification b2 status=failed\nstarted b3\nnotification b3 status=completed"
