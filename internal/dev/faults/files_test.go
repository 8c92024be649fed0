package faults

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

// These are the ways in which a file is damaged.
const (
	flipped = "flipped"
	cut     = "cut"
	deleted = "deleted"
)

var damageKinds = []string{flipped, cut, deleted}

// damageFile damages a file that is not empty, and describes what it did.
func damageFile(random *rand.Rand, how, path string) string {
	data := must(os.ReadFile(path))
	at := random.IntN(len(data))
	var err error
	switch how {
	case flipped:
		data[at] ^= 1 << random.IntN(8)
		err = os.WriteFile(path, data, 0o600)
	case cut:
		err = os.Truncate(path, int64(at))
	case deleted:
		err = os.Remove(path)
	}
	check(err)
	return fmt.Sprintf("%s %s at byte %d of %d", path, how, at, len(data))
}

// pickFile returns a file below a folder that is not empty and that passes, or "" if there is none.
// A block is four times as likely as another file.
func pickFile(random *rand.Rand, folder string, passes func(path string) bool) string {
	var paths []string
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		hasData := err == nil && info.Mode().IsRegular() && info.Size() > 0
		if hasData && passes(path) {
			paths = append(paths, path)
			if filepath.Ext(path) == ".blk" {
				paths = append(paths, path, path, path)
			}
		}
		return nil
	})
	if paths == nil {
		return ""
	}
	return pick(random, paths...)
}

func isLogBlock(path string) bool {
	return strings.Contains(path, "/streams/TASKLOG/msgs/") && filepath.Ext(path) == ".blk"
}

// filesWith returns the files below a folder that hold a text.
func filesWith(folder, text string) (paths []string) {
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// shells returns the output of a session that completes some shells, each with a summary of a size.
func shells(session string, count, size int) string {
	var script strings.Builder
	for i := range count {
		fmt.Fprintf(&script, "started b%d is_backgrounded=true\nnotification b%[1]d status=completed summary=x%s\n", i, strings.Repeat("y", size))
	}
	return agenttest.Frames(session, script.String())
}
