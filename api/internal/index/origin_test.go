package index

import (
	"errors"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/protocol"
)

func TestOriginFilterMatchesFolders(t *testing.T) {
	for _, c := range []struct {
		wanted, folder string
		want           bool
	}{
		{"/src/shop", "/src/shop", true},
		{"/src/shop/", "/src/shop", true},
		{"/src/shop", "/src/shop/web", true},
		{"/src/shop", "/src/shopping", false},
		{"/src/shop/web", "/src/shop", false},
		{"/", "/src", true},
		{"/", "", false},
		{`C:\src`, `C:\src\shop`, true},
		{"shop", "/src/shop/", true},
		{"shop", `C:\src\shop`, true},
		{"shop", "/src/workshop", false},
		{"src", "/src/shop", false},
	} {
		f, err := NewOriginFilter([]string{c.wanted}, "", "", "")
		if got := f.matches(origin{folder: c.folder}); err != nil || got != c.want {
			t.Errorf("%q on %q gives %v, %v", c.wanted, c.folder, got, err)
		}
	}
}

func TestOriginFilterRefusesWhatNoRunHas(t *testing.T) {
	for _, folders := range [][]string{{""}, {"."}, {".."}, {"src/shop"}, make([]string, maxFolders+1)} {
		if _, err := NewOriginFilter(folders, "", "", ""); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("%q gives %v", folders, err)
		}
	}
	for _, commit := range []string{"HEAD", "main", "a-b"} {
		if _, err := NewOriginFilter(nil, commit, "", ""); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("%q gives %v", commit, err)
		}
	}
}
