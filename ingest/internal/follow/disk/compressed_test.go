package disk_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func gzipped(text []byte) []byte {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	must(writer.Write(text))
	writer.Close()
	return data.Bytes()
}

// compressInto writes each file of a folder to the same place in another, compressed and with a suffix.
func compressInto(t *testing.T, from, to, suffix string, compress func([]byte) []byte) {
	t.Helper()
	for _, file := range must(decode.ListFiles([]string{from})) {
		path := filepath.Join(to, must(filepath.Rel(from, file.Path))) + suffix
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, compress(must(os.ReadFile(file.Path))), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
}

// copyWithout returns a copy of a folder without one of its entries.
func copyWithout(t *testing.T, folder, entry string) string {
	t.Helper()
	copied := t.TempDir()
	if err := errors.Join(os.CopyFS(copied, os.DirFS(folder)), os.RemoveAll(filepath.Join(copied, entry))); err != nil {
		t.Fatal(err)
	}
	return copied
}

func TestCompressedSessionsAreTheSameRuns(t *testing.T) {
	t.Parallel()
	// Two copies of one session in different states would replace each other's snapshots at every import.
	recordings := copyWithout(t, recordings, "fork-live-midway")
	plain := logtest.New(t)
	wantStored, _ := stored(backfill(t, plain, "", recordings))
	for suffix, compress := range map[string]func([]byte) []byte{
		".gz":  gzipped,
		".zst": func(text []byte) []byte { return zstd.EncodeTo(nil, text) },
	} {
		folder := t.TempDir()
		compressInto(t, recordings, folder, suffix, compress)
		log := logtest.New(t)
		if fresh, _ := stored(backfill(t, log, "", folder)); fresh != wantStored {
			t.Errorf("%s: stored %d frames, want %d", suffix, fresh, wantStored)
		}
		if diff := cmp.Diff(outcomes(plain), outcomes(log)); diff != "" {
			t.Errorf("%s: the tasks differ (-plain +compressed):\n%s", suffix, diff)
		}
		if fresh, _ := stored(backfill(t, log, "", recordings)); fresh != 0 {
			t.Errorf("%s: the plain files added %d frames", suffix, fresh)
		}
	}
}

func TestACompressedCopyYieldsToThePlainFile(t *testing.T) {
	t.Parallel()
	config := recordings + "/agent-nested/config"
	folder := t.TempDir()
	compressInto(t, config, folder, "", slices.Clone)
	compressInto(t, config, folder, ".gz", func(text []byte) []byte { return gzipped(text[:len(text)/2]) })
	log := logtest.New(t)
	outcome := backfill(t, log, "", folder)
	_, again := stored(outcome)
	missed, _ := stored(backfill(t, log, "", config))
	if outcome.Sessions != 1 || again != 0 || missed != 0 {
		t.Errorf("got %d sessions, with %d frames read twice and %d missed", outcome.Sessions, again, missed)
	}
}

func TestATruncatedTranscriptIsReportedEachTimeAndItsRunIsClosed(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	compressInto(t, recordings+"/interactive/config", folder, ".gz", func(text []byte) []byte {
		data := gzipped(text)
		return data[:len(data)*3/4]
	})
	log := logtest.New(t)
	checkpointDir := t.TempDir()
	for range 2 {
		transcript := backfill(t, log, checkpointDir, folder).Files[0]
		if !errors.Is(transcript.Err, compressed.ErrDamaged) || len(transcript.Tally.Recordings) == 0 {
			t.Errorf("%s: got %d runs and the error %v", transcript.Path, len(transcript.Tally.Recordings), transcript.Err)
		}
	}
	tasks := log.Tasks()
	if len(tasks) == 0 || slices.ContainsFunc(tasks, func(task tasklog.Task) bool { return !task.Finished }) {
		t.Errorf("got %q, want only finished tasks", outcomes(log))
	}
}
