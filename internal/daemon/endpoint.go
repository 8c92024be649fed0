package daemon

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"net"
	"os"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/tasklog-dev/tasklog/internal/fold"
)

// Address is where a daemon listens, on loopback, and the token that it requires.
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

// ReadToken returns the HTTP API's read-only token. It changes with the token, which cannot be worked out from it.
func (a Address) ReadToken() string {
	mac := hmac.New(sha256.New, []byte(a.Token))
	mac.Write([]byte("read-only"))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Endpoint describes a running daemon.
type Endpoint struct {
	Address
	PID   int   `json:"pid"`
	Build Build `json:"build"`
	// OnDemand is true if a command started the daemon. Only such a daemon is replaced by a newer binary.
	OnDemand bool `json:"on_demand"`
}

// outdated reports whether this binary should replace the daemon. Only a newer binary does, so that two
// installed versions do not keep replacing each other's daemon.
func (e *Endpoint) outdated() bool {
	return e.OnDemand && thisBuild.newerThan(e.Build)
}

// Build identifies a tasklog binary.
type Build struct {
	// Fold is the binary's [fold.Version].
	Fold int `json:"fold_version"`
	// Modified is the modification time of the executable file, in Unix nanoseconds, or 0 if it is unknown.
	Modified int64 `json:"modified"`
}

// thisBuild is read when the process starts, because an upgrade may replace the executable file later.
var thisBuild = readBuild()

func readBuild() Build {
	build := Build{Fold: fold.Version}
	if path, err := os.Executable(); err == nil {
		if info, err := os.Stat(path); err == nil {
			build.Modified = info.ModTime().UnixNano()
		}
	}
	return build
}

func (b Build) newerThan(other Build) bool {
	if b.Fold != other.Fold {
		return b.Fold > other.Fold
	}
	return b.Modified > other.Modified
}

// Running reports whether a daemon holds the home's lock. That daemon may still be starting.
func (h Home) Running() (bool, error) {
	lock := flock.New(h.Path(lockFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	running := err == nil && !free
	return running, errors.Join(err, lock.Close())
}

// Find returns the daemon that is serving, or nil. It trusts the endpoint file only while the lock is
// held, because any program may be listening on the port of a dead daemon.
func (h Home) Find() (*Endpoint, error) {
	if running, err := h.Running(); !running {
		return nil, err
	}
	endpoint, err := readJSON[Endpoint](h.Path(endpointFile))
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil {
		return nil, nil // The daemon is starting, or the file is damaged and will soon be rewritten.
	}
	return &endpoint, nil
}

// Crashed reports whether the last daemon ended without being asked to, and so left its endpoint file behind.
func (h Home) Crashed() bool {
	running, err := h.Running()
	return err == nil && !running && exists(h.Path(endpointFile))
}
