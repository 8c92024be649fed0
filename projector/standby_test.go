package projector_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/projector"
)

func TestNoReadFailsAcrossRebuildsAndTakeovers(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	stop := log.Project(projector.Config{})
	log.Serve()
	log.Serve()
	log.Import(finishedShell("first"))
	log.Tasks()

	var imported, reads atomic.Int64
	imported.Store(1)
	log.Go(func(ctx context.Context) error {
		for {
			least := int(imported.Load())
			list, err := log.Client.List(ctx, tasklog.Filter{}, api.ListOptions{})
			switch {
			case ctx.Err() != nil:
				return nil
			case err != nil:
				return err
			case list.Behind == 0 && len(list.Tasks) < least:
				return fmt.Errorf("read %d tasks after %d were imported", len(list.Tasks), least)
			}
			reads.Add(1)
			time.Sleep(time.Millisecond)
		}
	})
	for round := range 3 {
		next := log.Project(projector.Config{})
		if job := log.Rebuild(protocol.RebuildRequest{}); job.Generation != round+2 {
			t.Fatalf("generation %d serves after %d rebuilds", job.Generation, round+1)
		}
		stop()
		stop = next
		log.Import(finishedShell(fmt.Sprint("round", round)))
		imported.Add(1)
		log.Tasks()
	}
	if job := log.Rebuild(protocol.RebuildRequest{Verify: true}); job.Differences != 0 || len(log.Tasks()) != 4 || reads.Load() == 0 {
		t.Errorf("got %+v, %d tasks and %d reads", job, len(log.Tasks()), reads.Load())
	}
}

// A server that is stopping has no JetStream for a moment, which must not look like one that never will.
func TestStandbyOutlastsAServerWithoutJetStream(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Tasks()
	log.Project(projector.Config{})
	pinged, err := log.JS.Conn().SubscribeSync("tasklog.lease.*")
	if err == nil {
		_, err = pinged.NextMsg(time.Minute)
	}
	if err != nil {
		t.Fatal(err)
	}
	log.Stop()
	log.Options.JetStream = false
	checks, err := log.JS.Conn().SubscribeSync("$JS.API.INFO")
	log.Start()
	for i := 0; i < 2 && err == nil; i++ {
		_, err = checks.NextMsg(time.Minute)
	}
	if err != nil {
		t.Fatalf("the standby did not check the server twice: %v", err)
	}
	log.Stop()
	log.Options.JetStream = true
	log.Start()
	log.Import(finishedShell("one"))
	if len(log.Tasks()) != 1 {
		t.Error("the views did not come back")
	}
}
