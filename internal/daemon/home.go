package daemon

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// Home is the path of TASKLOG_HOME: the folder of one user's store, which is closed to other users.
type Home string

// The files in a home.
const (
	// lockFile is locked by the daemon for as long as it lives. NATS itself lets two servers share a
	// store, and they then lose writes.
	lockFile = "daemon.lock"
	// startFile is locked by a command while it starts or replaces the daemon.
	startFile = "start.lock"
	// endpointFile holds an [Endpoint]. It exists while a daemon serves, and after it has crashed.
	endpointFile = "endpoint.json"
	// addressFile holds an [Address]. It keeps the ports and the token from one daemon to the next.
	addressFile = "address.json"
	logFile     = "daemon.log"
	storeDir    = "store"
	// stoppedFile exists from a clean stop until the next start, and holds a fingerprint of the store.
	stoppedFile   = "stopped"
	reserveFile   = "reserve"
	quarantineDir = "damaged"
	// stagedSuffix marks a file that has been written, but not yet renamed to its final name.
	stagedSuffix = ".new"
)

// SnapshotFile holds the query service's index, so that a start need not read every view.
const SnapshotFile = "index.snapshot"

// DefaultHome returns the home that a user has unless TASKLOG_HOME names another, given the user's own folder.
func DefaultHome(userHome string) Home { return Home(filepath.Join(userHome, ".tasklog")) }

// QuarantineDir returns the folder for the bytes of the log that cannot be read.
func (h Home) QuarantineDir() string { return h.Path(quarantineDir) }

// Path returns the path of a file or folder in the home.
func (h Home) Path(name string) string { return filepath.Join(string(h), name) }

// Prepare creates the home, or closes an existing one to other users.
func (h Home) Prepare() error {
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return fmt.Errorf("create TASKLOG_HOME: %w", err)
	}
	info, err := os.Stat(string(h))
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	ownedByOther := ok && int(stat.Uid) != os.Geteuid()
	shared := info.Mode()&fs.ModeSticky != 0 // The sticky bit marks a folder such as /tmp.
	if ownedByOther || shared {
		return fmt.Errorf("TASKLOG_HOME (%s) must be a folder of your own, because it holds the daemon's token", h)
	}
	if info.Mode().Perm() != 0o700 {
		return os.Chmod(string(h), 0o700)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = codec.Unmarshal(data, &value)
	}
	return value, err
}

// stageJSON writes value to a temporary file beside path. Readers see it only after publishStaged.
func stageJSON[T any](path string, value T) error {
	return os.WriteFile(path+stagedSuffix, codec.MustMarshal(value), 0o600)
}

// publishStaged atomically replaces the file at path with the staged one.
func publishStaged(path string) error { return os.Rename(path+stagedSuffix, path) }
