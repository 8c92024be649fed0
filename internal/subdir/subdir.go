// Package subdir creates the folders within a recorder's own.
package subdir

import (
	"errors"
	"io/fs"
	"os"
)

// Make creates a private folder, unless it exists. It does not create the parent, because a process that outlives
// the deletion of TASKLOG_HOME must not bring that back.
func Make(path string) error {
	if err := os.Mkdir(path, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
