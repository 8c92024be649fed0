package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// Folder returns the named folder or, if the name is empty, the agent's home. It fails if that does not exist.
func Folder(layout *source.Layout, named string) (string, error) {
	folder := cmp.Or(named, os.Getenv(layout.Variable))
	if folder == "" {
		userHome, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("name %s's config folder: %w", layout.Title, err)
		}
		folder = filepath.Join(userHome, layout.DefaultHome)
	}
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no folder %s; start %s once, or name its config folder", folder, layout.Title)
	}
	return folder, nil
}

// ImportRoots returns the paths to search when a user imports path. For an agent's home those are the folders of
// its sessions, because the rest has no tasks and some of it is private. Any other path is returned as it is.
func ImportRoots(layouts []*source.Layout, path string) []string {
	for _, layout := range layouts {
		if !layout.IsHome(host{}, path) {
			continue
		}
		var roots []string
		for _, name := range layout.Roots {
			if root := filepath.Join(path, name); (host{}).IsFolder(root) {
				roots = append(roots, root)
			}
		}
		return roots
	}
	return []string{path}
}
