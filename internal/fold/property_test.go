package fold_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

func TestMain(m *testing.M) {
	// The property tests are repeatable, unless the command line gives another seed.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "300")
	os.Exit(m.Run())
}

// anyLine draws a line for a world, with no regard for what an agent would really send.
var anyLine = rapid.Custom(func(t *rapid.T) string {
	one := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	task := one("b1", "a1", "w1") + one("", "", " run_id=r1", " run_id=r2", " run_id=r3")
	call := one("", " tool_use_id=x", " tool_use_id=y")
	status := " status=" + one("completed", "failed", "killed", "running", "paused", "odd", "7")
	return one(
		"process "+one("first", "second live", "third"),
		one("init", "result", "result origin.kind=task-notification", "close", "tick", "tick ordinal=3", "lost", "found"),
		"inventory"+one("", " b1", " b1:r1")+one("", " a1", " a1:r2")+one("", " w1"),
		"started "+task+call+one("", " is_backgrounded=true", " written_at=2026-01-01T09:59:00Z"),
		"progress "+task+call+" usage.total_tokens="+one("1", "2")+" usage.duration_ms=500 description="+one("x", "y"),
		"agent w1 index="+one("1", "2", "3")+" phaseIndex=1 state="+one("start", "progress", "done", "error", "odd")+" attempt="+one("1", "2"),
		"phase w1 index="+one("1", "2"),
		"updated "+task+status+one("", " end_time=1767261700000", " is_backgrounded=true"),
		"notification "+task+call+status+one("", " summary=s", " reason=unfinished_at_resume", " usage.tool_uses=4"),
	)
})

func anyLog(t *rapid.T) []*tasklog.Event {
	w := newWorld()
	w.do(strings.Join(rapid.SliceOfN(anyLine, 1, 60).Draw(t, "script"), "\n"))
	return w.events
}

// store is the latest value of each record.
type store map[string]string

func (s store) put(records []fold.Record) store {
	for _, record := range records {
		s[record.Key] = string(record.Value)
	}
	return s
}

func (s store) restore(t rapid.TB) *fold.Session {
	var records []fold.Record
	for _, key := range slices.Sorted(maps.Keys(s)) {
		records = append(records, fold.Record{Key: key, Value: []byte(s[key])})
	}
	restored, err := fold.Restore(session, records)
	if err != nil {
		t.Fatal(err)
	}
	return restored
}

// Wherever the projector commits or restarts, the saved records are those of one uninterrupted fold.
func TestRebuildEqualsLiveViewsAcrossRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := anyLog(t)
		live := store{}
		s := fold.NewSession(session)
		for _, e := range events {
			s.Apply(e)
			switch rapid.IntRange(0, 2).Draw(t, "after") {
			case 1:
				live.put(s.Save())
			case 2:
				s = live.put(s.Save()).restore(t)
			}
		}
		if diff := cmp.Diff(store{}.put(folded(events).Save()), live.put(s.Save())); diff != "" {
			t.Fatalf("(-rebuilt +live):\n%s", diff)
		}
	})
}

func TestRedeliveredEventsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := anyLog(t)
		s := fold.NewSession(session)
		for i, e := range events {
			s.Apply(e)
			if again := events[rapid.IntRange(0, i).Draw(t, "again")]; !again.Type.FromService() {
				s.Apply(again)
			}
		}
		if diff := cmp.Diff(store{}.put(folded(events).Save()), store{}.put(s.Save())); diff != "" {
			t.Fatalf("(-once +twice):\n%s", diff)
		}
	})
}

func TestRepeatedFramesChangeNoTask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := fold.NewSession(session)
		shift := map[string]uint64{} // Each repeat moves the later ordinals of its run up by one.
		frames := map[string][]*tasklog.Event{}
		for _, e := range anyLog(t) {
			e.Ordinal += shift[e.Run]
			s.Apply(e)
			if e.Type != tasklog.EventFrame {
				continue
			}
			frames[e.Run] = append(frames[e.Run], e)
			again := *rapid.SampledFrom(frames[e.Run]).Draw(t, "again")
			again.Ordinal = e.Ordinal + 1
			shift[e.Run]++
			before := s.Tasks()
			s.Apply(&again)
			if diff := cmp.Diff(before, s.Tasks()); diff != "" {
				t.Fatalf("%s changed tasks (-before +after):\n%s", again.Data, diff)
			}
		}
	})
}

// Whatever the events, no view contradicts itself, and Changed lists every task whose view has changed.
func TestViewsStayConsistent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := fold.NewSession(session)
		before := map[string]tasklog.Task{}
		for _, e := range anyLog(t) {
			s.Apply(e)
			for _, v := range s.Tasks() {
				old := before[v.TaskID]
				switch {
				case v.Finished != v.Status.Finished() || v.Finished != (v.EndCause != "") || v.Settled && !v.Finished,
					v.Life != len(v.EarlierLives)+1, !v.Finished && !v.EndedAt.IsZero():
					t.Fatalf("after event %d the view contradicts itself: %s", e.Seq, codec.MustMarshal(v))
				case slices.ContainsFunc(v.EarlierLives, func(l tasklog.Life) bool { return !l.Status.Finished() }):
					t.Fatalf("after event %d an earlier life is live: %s", e.Seq, codec.MustMarshal(v))
				case old.EndCause == tasklog.EndReported && old.NativeStatus != "" && v.Life == old.Life && v.Status != old.Status:
					t.Fatalf("event %d changed the reported outcome %s to %s", e.Seq, old.Status, v.Status)
				case !cmp.Equal(old, v) && !slices.Contains(s.Changed(), v.TaskID):
					t.Fatalf("event %d changed %s unannounced:\n%s", e.Seq, v.TaskID, cmp.Diff(old, v))
				}
				before[v.TaskID] = v
			}
		}
	})
}

func TestNothingIsLeftOpenOnceEveryRunHasClosed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		w.do(strings.Join(rapid.SliceOfN(anyLine, 1, 60).Draw(t, "script"), "\n"))
		w.do("process first\nclose\nprocess second\nclose\nprocess third\nclose")
		s := folded(w.events)
		for _, v := range s.Tasks() {
			if !v.Settled {
				t.Fatalf("%s", codec.MustMarshal(v))
			}
		}
		if pending := s.Pending(); pending != nil {
			t.Fatalf("still waiting on a clock: %+v", pending)
		}
	})
}

func TestLongSessionsRememberEveryFrame(t *testing.T) {
	w := newWorld()
	for tokens := range 1000 {
		w.do(fmt.Sprint("progress a1 usage.total_tokens=", tokens))
	}
	s := store{}.put(folded(w.events).Save()).restore(t)
	again := *w.events[5]
	again.Ordinal = 2000
	s.Apply(&again)
	if *s.Task("a1").Usage.Tokens != 999 {
		t.Errorf("an old frame was folded again: %s", codec.MustMarshal(s.Task("a1")))
	}
}

func TestCurrentListHoldsTwentyFinishedTasksThatAreNotHidden(t *testing.T) {
	w := newWorld()
	w.do("init\nstarted b-live is_backgrounded=true")
	for i := range 25 {
		w.do(fmt.Sprintf("started b%d is_backgrounded=true\nnotification b%[1]d status=completed", i))
		w.do(fmt.Sprintf("started b-hidden%d\nnotification b-hidden%[1]d status=completed", i))
	}
	s := folded(w.events)
	want := []string{s.Task("b-live").ID}
	for i := 24; i >= 5; i-- {
		want = append(want, s.Task(fmt.Sprint("b", i)).ID)
	}
	if diff := cmp.Diff(want, s.View().Current); diff != "" {
		t.Error(diff)
	}
}

// FuzzFrames feeds the fold whatever a recorder might have stored.
func FuzzFrames(f *testing.F) {
	recording, err := os.ReadFile("../../testdata/claude/workflow-retry.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	for line := range strings.Lines(string(recording)) {
		f.Add(line, `{"type":"system","subtype":"background_tasks_changed","tasks":[]}`)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		w := newWorld()
		w.do("started w1")
		for i, data := range []string{first, second} {
			e := *w.events[1]
			e.Ordinal = uint64(3 + i)
			e.Data = []byte(data)
			w.add(e)
		}
		s := folded(w.events)
		saved := store{}.put(s.Save())
		if got, want := codec.MustMarshal(saved.restore(t).Tasks()), codec.MustMarshal(s.Tasks()); string(got) != string(want) {
			t.Errorf("restored %s, want %s", got, want)
		}
	})
}
