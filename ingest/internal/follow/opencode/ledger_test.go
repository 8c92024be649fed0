package opencode

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAPlaceThatCouldNotBeSavedIsSavedTheNextTime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	l := &ledger{path: filepath.Join(dir, "place.json")}
	if err := l.save(place{Process: "7"}); err == nil {
		t.Fatal("it was saved without its folder")
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := l.save(place{Process: "7"}); err != nil {
		t.Fatal(err)
	}
	if got, err := l.load(); err != nil || got.Process != "7" {
		t.Errorf("got %+v, %v", got, err)
	}
}
