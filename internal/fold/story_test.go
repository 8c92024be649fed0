package fold_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the results in testdata; review the diff")

// TestStories runs the files in testdata. A file is blocks with blank lines between them. A block is
// comments, lines for a [world], a line of dashes, and the tasks as they then stand.
//
// Words after the dashes add to the result: fields of the task's view, as paths of gjson, or one of
// current, endings and runs.
func TestStories(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no stories")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := playStory(string(want))
			if *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// playStory returns a story with the results that the fold gives for it.
func playStory(story string) string {
	w := newWorld()
	var blocks []string
	for block := range strings.SplitSeq(story, "\n\n") {
		script, result, _ := strings.Cut(block, "----")
		asked, _, _ := strings.Cut(result, "\n")
		for line := range strings.Lines(script) {
			if !strings.HasPrefix(line, "#") {
				w.do(line)
			}
		}
		blocks = append(blocks, script+"----"+asked+"\n"+describe(folded(w.events), strings.Fields(asked)))
	}
	return strings.Join(blocks, "\n")
}

func describe(s *fold.Session, asked []string) string {
	var out strings.Builder
	names := map[string]string{}
	for _, t := range s.Tasks() {
		names[t.ID] = t.TaskID
		fmt.Fprintf(&out, "%s %s", t.TaskID, t.Status)
		if t.Finished {
			fmt.Fprintf(&out, " (%s, %s)", t.EndCause, map[bool]string{true: "settled", false: "unsettled"}[t.Settled])
		}
		for _, path := range asked {
			if value := gjson.GetBytes(codec.MustMarshal(t), path); value.Exists() {
				fmt.Fprintf(&out, " %s=%s", path, value.Raw)
			}
		}
		out.WriteString("\n")
		describeTree(&out, t.Workflow)
	}
	for _, word := range asked {
		switch word {
		case "current":
			out.WriteString("current:")
			for _, id := range s.View().Current {
				out.WriteString(" " + names[id])
			}
			out.WriteString("\n")
		case "runs":
			for _, id := range s.View().Runs {
				r := s.Run(id)
				fmt.Fprintf(&out, "run %s: sessions=%v unreadable=%d", r.Status, r.SessionIDs, r.Unreadable)
				if r.NotUnderstood > 0 {
					fmt.Fprintf(&out, " not_understood=%d", r.NotUnderstood)
				}
				if r.SupersededBy != "" {
					out.WriteString(" superseded")
				}
				out.WriteString("\n")
			}
		case "endings":
			describeEndings(&out, s)
		}
	}
	return out.String()
}

func describeTree(out *strings.Builder, w *tasklog.Workflow) {
	if w == nil {
		return
	}
	for _, phase := range w.Phases {
		fmt.Fprintf(out, "  phase %d %s\n", phase.Index, phase.State)
	}
	for _, agent := range w.Agents {
		fmt.Fprintf(out, "  agent %s\n", codec.MustMarshal(agent))
	}
}

func describeEndings(out *strings.Builder, s *fold.Session) {
	for _, record := range s.Save() {
		var task stored.Task
		if record.Task != nil && codec.Unmarshal(record.Value, &task) == nil {
			for _, ending := range task.Meta.Endings {
				fmt.Fprintf(out, "ending of %s: %s\n", task.View.TaskID, codec.MustMarshal(ending))
			}
		}
	}
}
