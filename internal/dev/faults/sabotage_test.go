package faults

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

var sabotage = flag.Bool("sabotage", false, "show that the harness fails on a tasklog without its compare-and-swap")

// TestHarnessCatchesSabotage builds tasklog with one guard's header misspelled, which the server then ignores.
func TestHarnessCatchesSabotage(t *testing.T) {
	t.Parallel()
	for name, guard := range map[string]struct{ file, code string }{
		"appends": {"../../store/stream/expect.go", "jetstream.ExpectedLastSubjSeq"},
		"commits": {"../../store/views/checkpoint.go", "jetstream.ExpectedLastSeq"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, err := os.ReadFile(guard.file)
			if err != nil || !strings.Contains(string(source), guard.code) {
				t.Fatalf("%s no longer holds the guard (%v)", guard.file, err)
			}
			if !*sabotage {
				t.Skip("it takes minutes; pass -sabotage")
			}
			u := newUser(t)
			path, err := filepath.Abs(guard.file)
			if err != nil {
				t.Fatal(err)
			}
			broken := u.writeFile("broken.go", strings.ReplaceAll(string(source), guard.code, `"No-"+`+guard.code))
			overlay := u.writeFile("overlay.json", string(codec.MustMarshal(map[string]map[string]string{"Replace": {path: broken}})))
			binary, err := build(u.home, "-overlay", overlay)
			if err != nil {
				t.Fatal(err)
			}
			findings := runHarness(t, binary, 1, *faultCount)
			if findings == nil {
				t.Fatal("the harness found nothing wrong")
			}
			t.Logf("%d findings, the first: %.400s", len(findings), findings[0])
		})
	}
}
