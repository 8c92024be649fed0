package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/followers"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// Folder returns the named folder or, if the name is empty, the agent's home. It fails if that does not exist.
func Folder(layout *source.Layout, named string) (string, error) {
	folder := named
	if folder == "" {
		home, err := followers.AgentHome(layout)
		if err != nil {
			return "", err
		}
		folder = home
	}
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no folder %s; start %s once, or name its config folder", folder, layout.Title)
	}
	return folder, nil
}

// Name returns one name for all the ways to say where some sessions are, such as by a home or by its one root.
func Name(layout *source.Layout, folder string) string {
	folder, _ = filepath.Abs(folder) // Without a working folder, it cannot be followed either.
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	place := layout.Locate(host{}, folder)
	root := place.Roots[0]
	isRootOfHome := filepath.Dir(root) == place.Home && slices.Contains(layout.Roots, filepath.Base(root))
	if isRootOfHome {
		return place.Home
	}
	return folder
}

// isOwnHome reports whether a folder is where the agent keeps this user's sessions, by its variable or by default.
func isOwnHome(layout *source.Layout, folder string) bool {
	info, err := os.Stat(folder)
	if err != nil {
		return false
	}
	userHome, _ := os.UserHomeDir()
	return slices.ContainsFunc([]string{os.Getenv(layout.Variable), filepath.Join(userHome, layout.DefaultHome)}, func(home string) bool {
		own, err := os.Stat(home)
		return err == nil && os.SameFile(info, own)
	})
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
