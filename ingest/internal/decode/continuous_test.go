package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
)

// endedRuns is an [appender.Sink] that notes, by run id, whether the latest step of a run was its last.
type endedRuns map[string]bool

func (e endedRuns) Put(step appender.Step) error {
	e[step.Recording.ID] = step.Last
	return nil
}

func TestClosedRunsAreForgotten(t *testing.T) {
	sink := endedRuns{}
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
	for run, closed := range sink {
		if !closed {
			t.Errorf("run %s is open", run)
		}
	}
	if len(sink) != 3 || len(d.Tally.Recordings) != 0 {
		t.Errorf("there were %d runs, and %d are remembered", len(sink), len(d.Tally.Recordings))
	}
}
