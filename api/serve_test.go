package api_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/projector"
)

// snapshotLog is a log whose query service keeps a snapshot.
type snapshotLog struct {
	*logtest.Log
	t    *testing.T
	path string
	// stop stops the query service.
	stop func()
}

// secretTitle is the title of the one task in the session "secret".
const secretTitle = "rotate-the-vault"

// newSnapshotLog returns a log with so many tasks that its running service has saved them. That service starts
// once the views are complete, since it could otherwise save a part of them and have reason to save again.
func newSnapshotLog(t *testing.T) *snapshotLog {
	t.Helper()
	log := &snapshotLog{Log: logtest.NewBare(t), t: t, path: filepath.Join(t.TempDir(), "index")}
	log.Project(projector.Config{})
	stopOther := log.Serve()
	log.Import(agenttest.Frames("secret", "started b1 description="+secretTitle))
	var script strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&script, "started b%d\n", i)
	}
	log.Import(agenttest.Frames("large", script.String()))
	log.Tasks()
	stopOther()

	log.serve()
	logtest.Until(t, "the running service has saved its index", func() bool { return log.snapshotHas(secretTitle) })
	return log
}

func (l *snapshotLog) serve() {
	js := l.Connect()
	l.stop = l.Go(func(ctx context.Context) error { return api.Serve(ctx, js, api.ServeConfig{Snapshot: l.path}) })
}

func (l *snapshotLog) snapshot() []byte {
	data, _ := os.ReadFile(l.path)
	return data
}

func (l *snapshotLog) snapshotHas(text string) bool {
	return bytes.Contains(l.snapshot(), []byte(text))
}

func (l *snapshotLog) pruneSecret() {
	l.t.Helper()
	list, err := l.Client.Runs(l.t.Context(), tasklog.RunFilter{Session: "secret"}, api.ListOptions{})
	if err != nil {
		l.t.Fatal(err)
	}
	if _, err := prune.Prune(l.t.Context(), eventlog.Open(l.JS), list.Runs, func(int) {}); err != nil {
		l.t.Fatal(err)
	}
}

// whileStopped stops the service for the time of some work, during which another one answers.
func (l *snapshotLog) whileStopped(work func()) {
	l.stop()
	stopOther := l.Serve()
	work()
	stopOther()
	l.serve()
}

func TestAServiceThatCrashedGoesOnFromItsSnapshot(t *testing.T) {
	t.Parallel()
	log := newSnapshotLog(t)
	leftByCrash := log.snapshot()
	log.Import(agenttest.Frames("later", "started b1\nnotification b1 status=failed"))
	want := log.Tasks()
	log.stop()
	if err := os.WriteFile(log.path, leftByCrash, 0o600); err != nil {
		t.Fatal(err)
	}

	log.serve()
	if diff := cmp.Diff(want, log.Tasks()); diff != "" {
		t.Error(diff)
	}
	// A service removes a snapshot that it cannot use, and so few changes are no reason to save another.
	if !bytes.Equal(log.snapshot(), leftByCrash) {
		t.Error("the snapshot was not used")
	}
}

func TestASnapshotDoesNotKeepTheWordsOfAPrunedRun(t *testing.T) {
	t.Parallel()
	for name, pruneSecret := range map[string]func(*snapshotLog){
		"while the service runs": (*snapshotLog).pruneSecret,
		"while it is stopped":    func(log *snapshotLog) { log.whileStopped(log.pruneSecret) },
		"with a rebuild before its next start": func(log *snapshotLog) {
			log.whileStopped(func() {
				log.pruneSecret()
				log.Rebuild(protocol.RebuildRequest{})
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := newSnapshotLog(t)
			pruneSecret(log)
			logtest.Until(t, "the words are gone", func() bool { return !log.snapshotHas(secretTitle) })
			if tasks := log.Tasks(); len(tasks) != 1100 {
				t.Errorf("%d tasks are left", len(tasks))
			}
			log.stop()
			if log.snapshotHas(secretTitle) || !log.snapshotHas("large") {
				t.Error("the snapshot of a clean stop must have the kept run alone")
			}
		})
	}
}
