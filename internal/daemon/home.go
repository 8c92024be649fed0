// Package daemon is the private NATS server that tasklog runs when it is given no other, and the
// files by which commands find it.
package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// Home is the folder of one user's store. Nobody else may enter it.
type Home string

// The files in a home.
const (
	// lockFile is locked by the daemon for as long as it lives. NATS itself lets two servers share a
	// store, and they then lose writes.
	lockFile = "daemon.lock"
	// startFile is locked by a command while it starts or replaces the daemon.
	startFile = "start.lock"
	// endpointFile is there while a daemon serves, and after it has crashed.
	endpointFile = "endpoint.json"
	// addressFile keeps the ports and the token from one daemon to the next.
	addressFile = "address.json"
	logFile     = "daemon.log"
	storeDir    = "store"
	// stoppedFile is there from a clean stop until the next start, and holds a fingerprint of the store.
	stoppedFile   = "stopped"
	reserveFile   = "reserve"
	quarantineDir = "damaged"
	// stagedSuffix marks a file that is written, and not yet in its place.
	stagedSuffix = ".new"
)

// SnapshotFile holds the query service's index between a clean stop and the next start.
const SnapshotFile = "index.snapshot"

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
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() || info.Mode()&fs.ModeSticky != 0 {
		return fmt.Errorf("TASKLOG_HOME (%s) must be a folder of your own, because it holds the daemon's token", h)
	}
	if info.Mode().Perm() != 0o700 {
		return os.Chmod(string(h), 0o700)
	}
	return nil
}

// Address is where a daemon listens, on loopback, and the token that it asks for.
type Address struct {
	NATSPort int    `json:"nats_port"`
	HTTPPort int    `json:"http_port"`
	Token    string `json:"token"`
}

const loopback = "127.0.0.1"

func hostPort(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// NATS returns the server's host and port.
func (a Address) NATS() string { return hostPort(a.NATSPort) }

// HTTP returns the base URL of the HTTP API.
func (a Address) HTTP() string { return "http://" + hostPort(a.HTTPPort) }

// Endpoint describes a running daemon.
type Endpoint struct {
	Address
	PID   int   `json:"pid"`
	Build Build `json:"build"`
	// OnDemand is true if a command started the daemon, and may replace it.
	OnDemand bool `json:"on_demand"`
}

// Build tells one tasklog binary from another.
type Build struct {
	Fold int `json:"fold_version"`
	// Modified is the time of the executable file, in nanoseconds.
	Modified int64 `json:"modified"`
}

// thisBuild is read at start, because the file may be replaced while the process runs.
var thisBuild = func() Build {
	build := Build{Fold: fold.Version}
	if path, err := os.Executable(); err == nil {
		if info, err := os.Stat(path); err == nil {
			build.Modified = info.ModTime().UnixNano()
		}
	}
	return build
}()

// outdated reports whether this binary should replace the daemon. Only a newer one does, so that two
// installed versions do not take turns.
func (e *Endpoint) outdated() bool {
	return e.OnDemand && cmp.Or(cmp.Compare(thisBuild.Fold, e.Build.Fold), cmp.Compare(thisBuild.Modified, e.Build.Modified)) > 0
}

// Running reports whether a daemon holds the home, though it may still be starting.
func (h Home) Running() (bool, error) {
	lock := flock.New(h.Path(lockFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free && err == nil, errors.Join(err, lock.Close())
}

// Find returns the daemon that is serving, or nil. The file is trusted only while the lock is held:
// once the daemon is dead, anyone may be listening on its port.
func (h Home) Find() (*Endpoint, error) {
	if running, err := h.Running(); !running {
		return nil, err
	}
	endpoint, err := readJSON[Endpoint](h.Path(endpointFile))
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, nil // the daemon is starting, or will soon write a damaged file again
	}
	return &endpoint, nil
}

// Crashed reports whether the last daemon ended without being asked to.
func (h Home) Crashed() bool {
	running, err := h.Running()
	_, statErr := os.Stat(h.Path(endpointFile))
	return !running && err == nil && statErr == nil
}

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = codec.Unmarshal(data, &value)
	}
	return value, err
}

// stageJSON writes a file beside its place, to which publishStaged moves it in one step.
func stageJSON[T any](path string, value T) error {
	return os.WriteFile(path+stagedSuffix, codec.MustMarshal(value), 0o600)
}

func publishStaged(path string) error { return os.Rename(path+stagedSuffix, path) }
