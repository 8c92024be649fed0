package appender_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/projector"
)

// loggedRun returns the chain of a session's run as the log has it.
func loggedRun(t *testing.T, l *logtest.Log, session string) (h history) {
	t.Helper()
	filter := recordingOf(session, nil).ChainFilter()
	for event, err := range eventlog.Open(l.JS).Events(t.Context(), eventlog.Range{Filter: filter}) {
		if err != nil {
			t.Fatal(err)
		}
		h = append(h, event)
	}
	return h
}

func expectRun(t *testing.T, l *logtest.Log, session, want string) {
	t.Helper()
	if got := loggedRun(t, l, session).outline(); got != want {
		t.Errorf("the log has %.200q, want %.200q", got, want)
	}
}

// appendAll appends all of the steps, and returns how many batches that took.
func appendAll(t *testing.T, a *appender.Appender, steps []appender.Step) (batches int) {
	t.Helper()
	for len(steps) > 0 {
		done, err := a.Append(t.Context(), steps)
		if err != nil {
			t.Fatal(err)
		}
		steps = steps[done:]
		batches++
	}
	return batches
}

// importAll gives the steps to an importer, and closes it.
func importAll(im *appender.Importer, steps []appender.Step) error {
	for _, step := range steps {
		if im.Put(step) != nil {
			break // Close returns the same error.
		}
	}
	return im.Close()
}

// longRun returns the script of a closed run with a number of frames, and the outline that it gives in the log.
func longRun(frames int) (text, outline string) {
	outline = "opened@0"
	for i := range frames {
		outline += fmt.Sprint(" frame@", i+1)
	}
	return strings.Repeat("a ", frames) + ".", outline + fmt.Sprint(" closed@", frames)
}

func TestAppendCutsBatchesAtTheLimit(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	text, want := longRun(stream.DefaultMaxBatch + 100)
	if batches := appendAll(t, appender.New(l.JS), script(recordingOf("s", nil), text)); batches != 2 {
		t.Errorf("it took %d batches, want 2", batches)
	}
	expectRun(t, l, "s", want)
}

func TestAppendRetriesAConflictWithAnotherRecorder(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	slow := appender.New(l.JS)
	steps := script(recordingOf("s", nil), "a b c .")
	appendAll(t, slow, steps[:1])
	appendAll(t, appender.New(l.JS), script(recordingOf("s", nil), "a b"))

	// The position that the slow appender has cached is now out of date.
	appendAll(t, slow, steps[1:])
	expectRun(t, l, "s", "opened@0 frame@1 frame@2 frame@3 closed@3")
}

func TestAnInputThatIsShorterThanItsRun(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	appendAll(t, appender.New(l.JS), script(recordingOf("s", nil), "a b c ,"))
	for text, want := range map[string]error{"a b .": nil, "a x .": appender.ErrRewritten} {
		recording := recordingOf("s", nil)
		appendAll(t, appender.New(l.JS), script(recording, text))
		if !errors.Is(recording.Result.Err, want) {
			t.Errorf("%q gives %v, want %v", text, recording.Result.Err, want)
		}
	}
	expectRun(t, l, "s", "opened@0 frame@1 frame@2 frame@3")
}

func TestARewrittenInputDoesNotFailItsBatch(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	appendAll(t, appender.New(l.JS), script(recordingOf("s", nil), "a"))

	rewritten := recordingOf("s", nil)
	steps := append(script(rewritten, "x y ."), script(recordingOf("other", nil), "a .")...)
	if batches := appendAll(t, appender.New(l.JS), steps); batches != 1 || !errors.Is(rewritten.Result.Err, appender.ErrRewritten) {
		t.Errorf("it took %d batches, and the result is %+v", batches, rewritten.Result)
	}
	expectRun(t, l, "s", "opened@0 frame@1")
	expectRun(t, l, "other", "opened@0 frame@1 closed@1")
}

func TestAppendStopsShortOfAFullStore(t *testing.T) {
	t.Parallel()
	const storeSize = 1 << 20
	l := logtest.NewBare(t)
	l.Stop()
	l.Options.JetStreamMaxStore = storeSize
	l.Start()
	l.JS = l.Connect()
	l.Project(projector.Config{})
	l.Serve()
	logtest.Until(t, "the query service answers", func() bool {
		_, err := protocol.Room.CallOnce(t.Context(), l.JS.Conn(), protocol.RoomRequest{})
		return err == nil
	})

	// NATS would take this frame, but it would leave too little for views.
	large := script(recordingOf("s", nil), "a")
	large[0].Events[0].Data = fmt.Appendf(nil, `{"x":%q}`, strings.Repeat("x", storeSize*3/4))
	a := appender.New(l.JS)
	if _, err := a.Append(t.Context(), large); !errors.Is(err, stream.ErrNoRoom) {
		t.Fatalf("got %v, want %v", err, stream.ErrNoRoom)
	}
	if result := large[0].Recording.Result; result != (appender.Result{}) {
		t.Errorf("the refused step counts as %+v", result)
	}

	// The refused batch must not have moved the appender's position of the run.
	appendAll(t, a, script(recordingOf("s", nil), "b ."))
	expectRun(t, l, "s", "opened@0 frame@1 closed@1")
}

func TestRacingImportersStoreEachStepOnce(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	const frames = stream.DefaultMaxBatch + 100
	text, want := longRun(frames)
	var group errgroup.Group
	recordings := []*appender.Recording{recordingOf("s", nil), recordingOf("s", nil), recordingOf("s", nil)}
	for _, recording := range recordings {
		im := appender.NewImporter(t.Context(), l.Connect())
		group.Go(func() error { return importAll(im, script(recording, text)) })
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	expectRun(t, l, "s", want)
	for _, recording := range recordings {
		if result := recording.Result; result.Stored+result.Known != frames || result.Err != nil {
			t.Errorf("a recording of %d frames has the result %+v", frames, result)
		}
	}
}

func TestAnImporterOutlastsARestartOfTheServer(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	recording := recordingOf("s", nil)
	steps := script(recording, "a b c .")
	im := appender.NewImporter(t.Context(), l.JS)
	if err := im.Put(steps[0]); err != nil {
		t.Fatal(err)
	}
	logtest.Until(t, "the first step is stored", func() bool { return len(loggedRun(t, l, "s")) > 0 })

	l.Stop()
	done := make(chan error, 1)
	go func() { done <- importAll(im, steps[1:]) }()
	l.Start()
	if err := <-done; err != nil || recording.Result != (appender.Result{Stored: 3}) {
		t.Fatalf("got %v and %+v", err, recording.Result)
	}
	expectRun(t, l, "s", "opened@0 frame@1 frame@2 frame@3 closed@3")
}

func TestAnImporterGivesUpWithoutAProjector(t *testing.T) {
	t.Parallel()
	l := logtest.NewBare(t)
	im := appender.NewImporterWithTimeout(t.Context(), l.JS, 50*time.Millisecond)
	step := script(recordingOf("s", nil), "a")[0]
	var putErr error
	logtest.Until(t, "Put fails", func() bool {
		putErr = im.Put(step)
		return putErr != nil
	})
	if closeErr := im.Close(); !errors.Is(putErr, protocol.ErrUnavailable) || !errors.Is(closeErr, protocol.ErrUnavailable) {
		t.Errorf("Put gives %v, and Close %v", putErr, closeErr)
	}
}
