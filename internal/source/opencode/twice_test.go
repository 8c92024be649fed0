package opencode_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog/ingest"
)

// A run that supersedes another repeats its frames. Other ids have the same effect here.
func TestASecondRecordingChangesNoTask(t *testing.T) {
	states := func(f *folded) []string {
		var lines []string
		for _, task := range f.Tasks() {
			lines = append(lines, shortID(task.TaskID)+" "+state(&task))
		}
		return lines
	}
	for _, name := range allRecordings() {
		first := recording(t, name)
		second := strings.ReplaceAll(first, `"evt_`, `"other_`)
		if second == first { // Without ids, it would be the same run.
			continue
		}
		once := states(foldAll(t, ingest.Options{}, first))
		twice := states(foldAll(t, ingest.Options{}, first, second))
		if diff := cmp.Diff(once, twice); diff != "" {
			t.Errorf("%s (-once +twice):\n%s", name, diff)
		}
	}
}
