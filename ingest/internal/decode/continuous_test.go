package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
)

type lastSteps struct{ runs map[string]bool }

func (l lastSteps) Put(step appender.Step) error {
	l.runs[step.Recording.ID] = step.Last
	return nil
}

func TestClosedRunsAreForgotten(t *testing.T) {
	sink := lastSteps{map[string]bool{}}
	d := decode.NewDecoder(sink, decode.Options{Dialect: opencode.V2.Dialect(nil)})
	for i := range 3 {
		prompt := fmt.Sprintf(`{"id":"evt_%d","type":"session.inbox.enqueued","data":{"sessionID":"s","item":{"type":"user"}}}`, i)
		if err := d.ReadAll(strings.NewReader(prompt)); err != nil {
			t.Fatal(err)
		}
		if err := d.CloseRun("s"); err != nil {
			t.Fatal(err)
		}
	}
	for run, closed := range sink.runs {
		if !closed {
			t.Errorf("run %s is open", run)
		}
	}
	if len(sink.runs) != 3 || len(d.Tally.Recordings) != 0 {
		t.Errorf("there were %d runs, and %d are remembered", len(sink.runs), len(d.Tally.Recordings))
	}
}
