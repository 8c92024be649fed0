package decode_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// actionsLog returns entries as `gh run view --log` prints them. An entry that is valid JSON is indented.
func actionsLog(t *testing.T, entries ...string) string {
	t.Helper()
	var log strings.Builder
	for _, entry := range entries {
		var indented bytes.Buffer
		if json.Indent(&indented, []byte(entry), "", "  ") == nil {
			entry = indented.String()
		}
		for line := range strings.SplitSeq(entry, "\n") {
			log.WriteString("review\tRun the agent\t2026-01-01T10:00:00.1234567Z " + line + "\r\n")
		}
	}
	return log.String()
}

// otherSteps is what other programs leave in a log.
var otherSteps = []string{
	"##[group]Run scripts",
	"\x1b[36;1m{\x1b[0m\n\x1b[36;1m  echo \"a=***\"\x1b[0m\n\x1b[36;1m} >> out\x1b[0m",
	`jq '{"type": .kind}' in.json`,
	"cat <<EOF\n{\n  \"type\": $KIND\n}\nEOF",
	"SDK options: {\n  \"servers\": [\n    {\n      \"type\": \"stdio\"\n    }\n  ]\n}",
	`{"type":"module","token":"***"}`,
	"{\n  \"name\": \"the head of a file\",\n  \"type\": \"module\",",
}

func TestALogGivesTheStepsOfItsFrames(t *testing.T) {
	recordings, err := filepath.Glob("../../../testdata/claude/*.jsonl")
	if len(recordings) == 0 {
		t.Fatalf("there are no recordings: %v", err)
	}
	for _, path := range recordings {
		data, err := os.ReadFile(path)
		check(t, err)
		lines := strings.Split(strings.TrimSpace(string(data)), "\n")
		want, _ := decodeAll(t, lines...)
		got, tally := decodeAll(t, actionsLog(t, slices.Concat(otherSteps, lines, otherSteps)...))
		if diff := cmp.Diff(want.ids(), got.ids()); diff != "" || tally.Broken > 0 {
			t.Errorf("%s: %d lines are broken, and the steps differ (-want +got):\n%s", path, tally.Broken, diff)
		}
		if diff := cmp.Diff(want.describe(), got.describe()); diff != "" {
			t.Errorf("%s: the events differ (-want +got):\n%s", path, diff)
		}
	}
}

func TestDamageToAFrameInALogIsReported(t *testing.T) {
	frame := actionsLog(t, withMember(started("s", "b1"), "n", "123"))
	for name, c := range map[string]struct {
		old, new, note string
		broken         int
	}{
		"a masked number": {"123\r", "1***\r", "in which the log masked a value", 0},
		"a masked quote":  {`b1",`, `***`, "the log may have masked a part of it", 1},
		"no end":          {"Z }", "Z Cancelled", "it may have been cut short", 1},
	} {
		damaged := strings.Replace(frame, c.old, c.new, 1)
		for _, input := range []string{damaged, actionsLog(t, initFrame) + damaged} {
			_, tally := decodeAll(t, input)
			if tally.Broken != c.broken || len(tally.Notes) != 1 || !strings.Contains(tally.Notes[0], c.note) {
				t.Errorf("%s: got %d broken lines and the notes %q", name, tally.Broken, tally.Notes)
			}
		}
	}
}
