package views_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// prefix starts the subjects of the store that newWriter creates.
const prefix = "tasklog.views.1_test."

// writer writes the records of the session "s", as a projector would.
type writer struct {
	views.Store
	t          *testing.T
	layout     views.Layout
	checkpoint views.Checkpoint
	pageSize   int
}

func newWriter(t *testing.T) *writer {
	t.Helper()
	js := logtest.NewBare(t).JS
	store := views.Open(js, "1_test")
	must(t, store.Create(t.Context(), 1))
	return &writer{Store: store, t: t, layout: views.Layout{}, pageSize: stream.MaxData(js.Conn())}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write commits one record.
func (w *writer) write(key string, value []byte) {
	w.t.Helper()
	msgs, growth := w.Put(w.layout, "s", key, value)
	w.checkpoint.Messages += uint64(growth)
	must(w.t, w.Commit(w.t.Context(), msgs, &w.checkpoint))
}

// publish stores a message without a checkpoint.
func (w *writer) publish(subject, data string) {
	w.t.Helper()
	_, err := w.JS.Publish(w.t.Context(), prefix+subject, []byte(data))
	must(w.t, err)
}

// remove deletes the message on a subject.
func (w *writer) remove(subject string) {
	w.t.Helper()
	msg, err := w.Last(w.t.Context(), prefix+subject)
	must(w.t, err)
	opened, err := w.JS.Stream(w.t.Context(), w.Name)
	must(w.t, err)
	must(w.t, opened.DeleteMsg(w.t.Context(), msg.Seq))
}

// pattern returns size bytes in which no two pages are alike.
func pattern(size int) []byte {
	value := make([]byte, size)
	for i := range value {
		value[i] = byte(i % 251)
	}
	return value
}

func TestRecordGrowsAndShrinks(t *testing.T) {
	t.Parallel()
	w := newWriter(t)
	// Each case overwrites the record of the case before it.
	tests := []struct {
		name           string
		size, messages int
	}{
		{"small", 10, 1},
		{"exactly one page", w.pageSize, 1},
		{"one byte more", w.pageSize + 1, 2},
		{"three pages", 3 * w.pageSize, 3},
		{"small again", 5, 3},
		{"removed", 0, 3},
	}
	for _, test := range tests {
		want := pattern(test.size)
		w.write("task.a", want)

		got, revision, err := w.Get(t.Context(), "s", "task.a")
		if err != nil || !bytes.Equal(got, want) || revision != w.checkpoint.Revision-1 {
			t.Errorf("%s: Get gave %d bytes at revision %d, and %v", test.name, len(got), revision, err)
		}
		values, layout, err := w.Load(t.Context(), "s")
		loaded, exists := values["task.a"]
		if err != nil || !bytes.Equal(loaded, want) || exists != (test.size > 0) {
			t.Errorf("%s: Load gave %d bytes (exists: %v), and %v", test.name, len(loaded), exists, err)
		}
		if layout["task.a"] != test.messages || w.layout["task.a"] != test.messages {
			t.Errorf("%s: the layout is %v as loaded and %v as written, want %d messages", test.name, layout, w.layout, test.messages)
		}
		if err := w.Inspect(t.Context(), w.checkpoint); err != nil {
			t.Errorf("%s: %v", test.name, err)
		}
	}
}

func TestDamagedRecordIsNeverReturned(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*writer){
		"a page is missing":       func(w *writer) { w.remove("s.task.a.1") },
		"the head is overwritten": func(w *writer) { w.publish("s.task.a", "{}") },
		"a page has other data": func(w *writer) {
			msgs, _ := w.Put(w.layout, "s", "task.a", pattern(w.pageSize+1))
			msgs[0].Data = []byte("other")
			must(w.t, w.Commit(w.t.Context(), msgs, &w.checkpoint))
		},
	}
	for name, damage := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWriter(t)
			w.write("task.a", pattern(w.pageSize+1))
			damage(w)
			if _, _, err := w.Get(t.Context(), "s", "task.a"); !errors.Is(err, views.ErrDamaged) {
				t.Errorf("Get gave %v", err)
			}
			if _, _, err := w.Load(t.Context(), "s"); !errors.Is(err, views.ErrDamaged) {
				t.Errorf("Load gave %v", err)
			}
			if layout, err := w.Layout(t.Context(), "s"); err != nil || layout["task.a"] == 0 {
				t.Errorf("Layout gave %v and %v", layout, err)
			}
		})
	}
}

func TestOldHeadIsNotJoinedWithNewPages(t *testing.T) {
	t.Parallel()
	w := newWriter(t)
	w.write("task.a", pattern(w.pageSize+1))
	head, err := w.Last(t.Context(), prefix+"s.task.a")
	must(t, err)
	w.write("task.a", pattern(w.pageSize+2))
	if _, err := w.Value(t.Context(), &head); !errors.Is(err, views.ErrSuperseded) {
		t.Errorf("got %v", err)
	}
}

func TestStaleWriterIsRefused(t *testing.T) {
	t.Parallel()
	for name, records := range map[string]int{"only a checkpoint": 0, "a batch": 1} {
		t.Run(name, func(t *testing.T) {
			w := newWriter(t)
			w.write("task.a", []byte("first"))
			stale := w.checkpoint
			w.checkpoint.Seq = 7
			w.write("task.a", []byte("second"))

			msgs, _ := w.Put(w.layout, "s", "task.a", []byte("stale"))
			if err := w.Commit(t.Context(), msgs[:records], &stale); !errors.Is(err, stream.ErrConflict) {
				t.Errorf("got %v, want a conflict", err)
			}
			if value, _, err := w.Get(t.Context(), "s", "task.a"); err != nil || string(value) != "second" {
				t.Errorf("the record is %q (%v)", value, err)
			}
			got, err := w.Checkpoint(t.Context())
			must(t, err)
			if diff := cmp.Diff(w.checkpoint, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestInspect(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name   string
		change func(*writer)
		want   error
	}{
		{"nothing changed", func(*writer) {}, nil},
		{"another projector committed", func(w *writer) { w.write("task.b", []byte("b")) }, stream.ErrConflict},
		{"a record is gone", func(w *writer) { w.remove("s.task.a") }, views.ErrDamaged},
		{"the checkpoint is gone", func(w *writer) { w.remove("checkpoint") }, views.ErrDamaged},
		{"the checkpoint is not JSON", func(w *writer) { w.publish("checkpoint", "?") }, views.ErrDamaged},
		{"a record was overwritten", func(w *writer) { w.publish("s.task.a", "{}") }, views.ErrDamaged},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			w := newWriter(t)
			must(t, w.Inspect(t.Context(), views.Checkpoint{}))
			w.write("task.a", []byte("a"))
			before := w.checkpoint
			test.change(w)
			if err := w.Inspect(t.Context(), before); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestAdoptTornBatch(t *testing.T) {
	t.Parallel()
	// tear stores a batch without a checkpoint, which is what a torn batch leaves. It overwrites one record,
	// and adds one to another session and one to the projector's own.
	tear := func(w *writer) {
		overwritten, _ := w.Put(w.layout, "s", "task.a", []byte("new"))
		added, _ := w.Put(views.Layout{}, "other", "task.b", []byte("b"))
		own, _ := w.Put(views.Layout{}, "", "own._", []byte("[]"))
		msgs := slices.Concat(overwritten, added, own)
		_, err := jetstreamext.PublishMsgBatch(w.t.Context(), w.JS, msgs)
		must(w.t, err)
	}
	tests := []struct {
		name   string
		change func(*writer)
		// unfinished is nil if there is nothing to adopt.
		unfinished []string
	}{
		{"nothing follows the checkpoint", func(*writer) {}, nil},
		{"a whole commit follows", func(w *writer) { w.write("task.b", []byte("b")) }, nil},
		{"a stray message follows", func(w *writer) { w.publish("s.task.b", "{}") }, nil},
		{"a torn batch follows", tear, []string{"s", "other"}},
		{"a torn batch and a stray message follow", func(w *writer) {
			tear(w)
			w.publish("s.task.c", "{}")
		}, nil},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			w := newWriter(t)
			w.write("task.a", []byte("a"))
			before := w.checkpoint
			test.change(w)

			checkpoint := before
			torn, err := w.AdoptTornBatch(t.Context(), &checkpoint)
			if err != nil || torn != (test.unfinished != nil) {
				t.Fatalf("got %v and %v", torn, err)
			}
			want := before
			if torn {
				want.Unfinished = test.unfinished
				want.Messages += 2
				want.Revision += 3
				must(t, w.Inspect(t.Context(), checkpoint))
			}
			if diff := cmp.Diff(want, checkpoint); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRunsLeavesOutWhatCannotBeRead(t *testing.T) {
	t.Parallel()
	w := newWriter(t)
	record := stored.Run{View: tasklog.Run{Session: "s", ID: "good", Events: 3}, Position: stored.Position{Ordinal: 3}}
	w.write("run.good", codec.MustMarshal(record))
	w.write("run.garbled", []byte("?"))
	w.write("run.removed", nil)
	w.write("task.a", codec.MustMarshal(stored.Task{}))

	runs, err := w.Runs(t.Context())
	if err != nil || len(runs) != 1 || runs[eventlog.Run{Session: "s", ID: "good"}].Events != 3 {
		t.Errorf("got %+v and %v", runs, err)
	}
	for id, want := range map[string]uint64{"good": 3, "garbled": 0, "removed": 0, "unknown": 0} {
		if got := w.Position(t.Context(), eventlog.Run{Session: "s", ID: id}); got.Ordinal != want {
			t.Errorf("run %s stands at %d, want %d", id, got.Ordinal, want)
		}
	}
}

func TestAddress(t *testing.T) {
	store := views.Open(nil, "1_test")
	tests := []struct {
		subject string
		want    views.Address
		ok      bool
	}{
		{"s.task.a", views.Address{Session: "s", Key: "task.a"}, true},
		{"s%2E1.task.a.2", views.Address{Session: "s.1", Key: "task.a", Page: 2}, true},
		{"_.own._", views.Address{Key: "own._"}, true},
		{subject: "checkpoint"},
		{subject: "s.task.a.x"},
		{subject: "s.task.a.1.2"},
		{subject: "%zz.task.a"},
	}
	for _, test := range tests {
		got, ok := store.Address(prefix + test.subject)
		if ok != test.ok || (ok && got != test.want) {
			t.Errorf("%s: got %+v and %v", test.subject, got, ok)
		}
	}
}

func TestFollows(t *testing.T) {
	checkpoint := views.Checkpoint{Revision: 30, Epochs: []views.Epoch{{Name: "old", After: 0}, {Name: "new", After: 20}}}
	tests := []struct {
		name string
		mark views.Mark
		want bool
	}{
		{"its own mark", checkpoint.Mark(), true},
		{"earlier in its epoch", views.Mark{Epoch: "new", Revision: 25}, true},
		{"later in its epoch", views.Mark{Epoch: "new", Revision: 31}, false},
		{"the end of an earlier epoch", views.Mark{Epoch: "old", Revision: 20}, true},
		{"the lost tail of an earlier epoch", views.Mark{Epoch: "old", Revision: 21}, false},
		{"an unknown epoch", views.Mark{Epoch: "abandoned", Revision: 5}, false},
		{"no epoch, earlier", views.Mark{Revision: 30}, true},
		{"no epoch, later", views.Mark{Revision: 31}, false},
	}
	for _, test := range tests {
		if got := checkpoint.Follows(test.mark); got != test.want {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}

func TestOnlyTheLatestEpochsAreRemembered(t *testing.T) {
	const remembered = 32
	var checkpoint views.Checkpoint
	var marks []views.Mark
	for range remembered + 2 {
		checkpoint.BeginEpoch()
		checkpoint.Revision++
		marks = append(marks, checkpoint.Mark())
	}
	for i, mark := range marks {
		if got, want := checkpoint.Follows(mark), i >= 2; got != want {
			t.Errorf("epoch %d of %d: got %v", i+1, len(marks), got)
		}
	}
}
