package projector_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/projector"
)

// setLimit sets the storage limit of the server's only account.
func setLimit(t *testing.T, log *logtest.Log, bytes int64) {
	t.Helper()
	limits := server.JetStreamAccountLimits{MaxMemory: -1, MaxStore: bytes, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1}
	if err := log.Server().GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}); err != nil {
		t.Fatal(err)
	}
}

// No query service runs at first, so nobody tells the recorder to stop short of the limit.
func TestWhatNATSTearsAtALimitIsCompletedLater(t *testing.T) {
	t.Parallel()
	large := agenttest.Frames("s", "started b1\nnotification b1 status=completed summary="+strings.Repeat("x", 5_000_000))
	var many strings.Builder
	for i := range 40 {
		many.WriteString(agenttest.Frames(fmt.Sprint("s", i), "started b1\nnotification b1 status=completed summary="+strings.Repeat("x", 20_000)))
	}
	for name, test := range map[string]struct {
		input      string
		limit      int64
		tasks      int
		tornStream string
	}{
		"a frame in parts": {large, 3_000_000, 1, eventlog.Stream},
		"a batch of views": {many.String(), 1_300_000, 40, "TASKLOG_VIEWS_"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := logtest.NewBare(t)
			setLimit(t, log, test.limit)
			log.Project(projector.Config{})
			stopImport := log.Go(func(ctx context.Context) error {
				_, _ = ingest.Import(ctx, log.JS, strings.NewReader(test.input), ingest.Options{}) // The import may be refused at the limit.
				return nil
			})
			logtest.Until(t, "a batch is torn", func() bool { return endsInTornBatch(t, log, test.tornStream) })
			stopImport()

			setLimit(t, log, 100_000_000)
			log.Serve()
			log.Import(test.input)
			tasks := log.Tasks()
			if len(tasks) != test.tasks || slices.ContainsFunc(tasks, func(task tasklog.Task) bool { return task.Status != tasklog.StatusCompleted }) {
				t.Errorf("there are %d tasks, want %d completed ones", len(tasks), test.tasks)
			}
			if audit, err := bundle.VerifyLog(t.Context(), eventlog.Open(log.JS), nil); err != nil || audit.Flaws != nil {
				t.Errorf("the audit gave %+v, %v", audit, err)
			}
			if health := log.Status(); health.Generation != 1 || health.Warnings != nil {
				t.Errorf("it took a rebuild, or left warnings: %+v", health)
			}
			requireEqualToRebuild(t, log)
		})
	}
}

// endsInTornBatch reports whether the last message of a stream whose name has a prefix is in the middle of a batch.
func endsInTornBatch(t *testing.T, log *logtest.Log, prefix string) bool {
	for name := range log.JS.StreamNames(t.Context()).Name() {
		last, err := (&stream.Handle{JS: log.JS, Name: name}).Last(t.Context(), ">")
		inBatch := err == nil && last.Header.Get(jetstreamext.BatchIDHeader) != "" && last.Header.Get(jetstreamext.BatchCommitHeader) == ""
		if inBatch && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
