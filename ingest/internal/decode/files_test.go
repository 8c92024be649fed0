package decode_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
)

func TestListFiles(t *testing.T) {
	for _, c := range []struct {
		name string
		// tree lists files, and links as "link -> target". The folder "in" is the one that is listed.
		tree []string
		want []string
	}{
		{"files at any depth", []string{"in/b", "in/a/c", "out/d"}, []string{"in/a/c", "in/b"}},
		{"no .git", []string{"in/a", "in/.git/HEAD"}, []string{"in/a"}},
		{"a link to a file", []string{"out/d", "in/link -> ../out/d"}, []string{"in/link"}},
		{"a linked folder last and once", []string{"in/z", "out/d", "in/a -> ../out", "in/b -> ../out"}, []string{"in/z", "in/a/d"}},
		{"a folder under its own name", []string{"in/z/c", "in/a -> z"}, []string{"in/z/c"}},
		{"no link to an ancestor", []string{"in/a", "out/d", "in/up -> .."}, []string{"in/a"}},
		{"no link to nothing", []string{"in/a", "in/gone -> nothing", "in/self -> self"}, []string{"in/a"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for _, entry := range c.tree {
				path, target, isLink := strings.Cut(entry, " -> ")
				check(t, os.MkdirAll(filepath.Dir(path), 0o700))
				if isLink {
					check(t, os.Symlink(target, path))
				} else {
					check(t, os.WriteFile(path, nil, 0o600))
				}
			}
			files, err := decode.ListFiles([]string{"in"})
			check(t, err)
			var got []string
			for _, file := range files {
				check(t, file.Err)
				got = append(got, file.Path)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestListFilesFailsOnAMissingPath(t *testing.T) {
	if _, err := decode.ListFiles([]string{filepath.Join(t.TempDir(), "missing")}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
