package tasklog

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// codePath matches a path into the code, as the docs write one.
var codePath = regexp.MustCompile("`((?:api|cmd|examples|ingest|internal|projector)(?:/[\\w.]+)*)`")

func pathsIn(t *testing.T, page string) map[string]bool {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	paths := map[string]bool{}
	for _, match := range codePath.FindAllStringSubmatch(string(text), -1) {
		paths[match[1]] = true
	}
	return paths
}

func TestTheGuidesToTheCodeNameOnlyWhatExists(t *testing.T) {
	for _, page := range []string{"CONTRIBUTING.md", "docs/architecture.md"} {
		for name := range pathsIn(t, page) {
			if _, err := os.Stat(name); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestTheArchitecturePageListsEveryPackage(t *testing.T) {
	listed := pathsIn(t, "docs/architecture.md")
	// A row stands for the packages below it too, unless it is one of the large parts.
	isCovered := func(dir string) bool {
		for parent := path.Dir(dir); strings.Contains(parent, "/") || parent == "examples"; parent = path.Dir(parent) {
			if listed[parent] && parent != "cmd/tasklog" {
				return true
			}
		}
		return dir == "." || listed[dir]
	}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !isCovered(path.Dir(name)):
			t.Errorf("docs/architecture.md does not list %s", path.Dir(name))
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
