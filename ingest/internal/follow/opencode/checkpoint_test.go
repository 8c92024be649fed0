package opencode

import (
	"os"
	"path/filepath"
	"testing"
)

func TestACheckpointThatCouldNotBeSavedIsSavedTheNextTime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	file := &checkpointFile{path: filepath.Join(dir, "checkpoint.json")}
	if err := file.save(checkpoint{ServerProcess: "7"}); err == nil {
		t.Fatal("it was saved without its folder")
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := file.save(checkpoint{ServerProcess: "7"}); err != nil {
		t.Fatal(err)
	}
	if got, err := file.load(); err != nil || got.ServerProcess != "7" {
		t.Errorf("got %+v, %v", got, err)
	}
}
