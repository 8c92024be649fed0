package main

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tasklog-dev/tasklog/internal/daemon"
)

// TestMain puts the command on the PATH of every test in this package.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tasklog": main})
}

// homeVariables returns the environment that every subprocess of a test needs. It keeps the subprocess's
// files in the folder home.
func homeVariables(home string) []string {
	return []string{
		"HOME=" + home,
		"TASKLOG_HOME=" + filepath.Join(home, "tasklog"),
		"CLAUDE_CONFIG_DIR=" + filepath.Join(home, "claude"),
		"CODEX_HOME=" + filepath.Join(home, "codex"),
	}
}

// stopDaemons stops the daemon of every store below a folder.
func stopDaemons(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Name() == "daemon.lock" {
			_, _ = daemon.Home(filepath.Dir(path)).Stop(context.Background())
		}
		return nil
	})
}
