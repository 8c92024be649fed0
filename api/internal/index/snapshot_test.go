package index

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

func loadBytes(x *Index, snapshot []byte, latest views.Checkpoint) error {
	archive, err := zip.NewReader(bytes.NewReader(snapshot), int64(len(snapshot)))
	if err != nil {
		return err
	}
	return x.Load(archive, latest)
}

func TestASnapshotGivesBackEveryRow(t *testing.T) {
	saved := New(views.Store{}, views.Generation{Name: "1_a"})
	const tasks = maxSlabRows + 100
	for n := range int64(tasks) {
		at := time.UnixMilli(1_700_000_000_000 + n*7919%tasks)
		record := &stored.Task{
			View: tasklog.Task{
				ID: formatID(uint64(n) << 48), TaskID: fmt.Sprint("b", n), Session: fmt.Sprint("s", n/10), Title: fmt.Sprint("Größe ", n),
				Status: allStatuses[n%8], Finished: n%8 > 3, Background: n%3 > 0, StartedAt: at, EndedAt: at.Add(time.Second),
			},
			Meta: stored.TaskMeta{Since: at, FirstSeq: uint64(n), Runs: []string{fmt.Sprint("r", n/10)}},
		}
		if n%5 == 0 {
			view, meta := &record.View, &record.Meta
			view.Aliases = []string{"job"}
			view.Parent = "a1"
			view.Model = "big"
			view.Life = 2
			view.Spent = &tasklog.Spent{Input: n, Output: 2, CacheRead: 3, CacheWrite: 4}
			meta.SpentByModel = map[string]tasklog.Spent{"small": *view.Spent}
			view.Usage.Tokens = &n
			view.Workflow = &tasklog.Workflow{Name: "release", Agents: []tasklog.Agent{{Model: "small", Tokens: &n}}}
			meta.Runs = append(meta.Runs, "again"+meta.Runs[0])
			meta.Endings = []tasklog.Ending{{Seq: 1 << 40, Life: 1, Status: tasklog.StatusEnded}, {Seq: 7, Life: 2, Status: tasklog.StatusFailed}}
		}
		if err := saved.putTask(record, uint64(n+1)); err != nil {
			t.Fatal(err)
		}
	}
	saved.putRun(&tasklog.Run{
		ID: "r0", Session: "s0", NotUnderstood: 5, AgentVersion: "2.1.358", Folder: "/src/shop", Commit: "3f2a9c",
		Branch: "main", User: "ana", Gaps: 2,
		Status: tasklog.RunLost, Source: tasklog.SourceExec, Labels: map[string]string{"pr": "1", "repo": "a"},
		SessionIDs: []string{"cleared"}, RecordedAt: time.UnixMilli(9), StartedAt: time.UnixMilli(8), Events: 7, Unreadable: 6,
	}, 3, stored.CostSpan{Conversation: "s0", From: new(0.0), First: 1, To: 2, At: time.UnixMilli(7).UTC()}, stored.CostSpan{MeterStart: time.UnixMilli(5).UTC()})
	for _, s := range saved.sessions {
		s.current = []uint64{1 << 63, 5}
	}
	saved.removeTask("s0", 1<<48, tasks+1)
	latest := views.Checkpoint{Revision: tasks + 2}
	saved.revision = latest.Revision
	var file bytes.Buffer
	if err := saved.Save(&file); !errors.Is(err, ErrMidCommit) {
		t.Errorf("an index that is ahead of its checkpoint was saved: %v", err)
	}
	saved.checkpoint = latest
	if err := saved.Save(&file); err != nil {
		t.Fatal(err)
	}

	loaded := New(views.Store{}, saved.Generation)
	damages := map[string][]byte{"cut": file.Bytes()[:file.Len()-1]}
	// These fall into the header, the sessions, and the first and the last slab of rows.
	for _, at := range []int{100, 5000, file.Len() / 2, file.Len() - 1000} {
		flipped := slices.Clone(file.Bytes())
		flipped[at] ^= 1
		damages[fmt.Sprint("changed byte ", at, " in the")] = flipped
	}
	for name, damaged := range damages {
		if err := loadBytes(loaded, damaged, latest); err == nil || len(loaded.byID) > 0 {
			t.Errorf("a %s snapshot gave %d rows and %v", name, len(loaded.byID), err)
		}
	}
	if err := loadBytes(loaded, file.Bytes(), views.Checkpoint{Revision: tasks}); !errors.Is(err, errSnapshotMismatch) {
		t.Errorf("a snapshot that is ahead of its views gave %v", err)
	}
	if err := loadBytes(loaded, file.Bytes(), latest); err != nil || len(loaded.byID) != tasks {
		t.Fatalf("loaded %d rows: %v", len(loaded.byID), err)
	}
	for id, want := range saved.byID {
		if got := loaded.byID[id]; !reflect.DeepEqual(got, want) {
			t.Fatalf("row %x is %+v, want %+v", id, got, want)
		}
	}
	if !reflect.DeepEqual(loaded.totals, saved.totals) || len(loaded.runsByOtherID["cleared"]) != 1 {
		t.Errorf("the totals are %+v, want %+v; the other ids are %v", loaded.totals, saved.totals, loaded.runsByOtherID)
	}
	first := loaded.byID[0]
	got := fmt.Sprintf("%q %q %q", first.names(), first.searchText(), first.parent())
	for i, e := range first.endings() {
		got += fmt.Sprint(" ", i, e)
	}
	if want := `"b0\x00job\x00" "b0\x00größe 0\x00\x00\x00\x00job\x00release" "a1" 0 {1099511627776 1 8} 1 {7 2 6}`; got != want {
		t.Errorf("the first row holds\n%s, want\n%s", got, want)
	}
}
