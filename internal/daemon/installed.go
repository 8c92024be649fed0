package daemon

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// installedFile exists from `tasklog install` until `tasklog uninstall`. The user's choices are in another file,
// which outlasts that.
const installedFile = "installed"

// Installed reports whether the daemon is to record this machine's agents by itself.
func (h Home) Installed() bool { return h != "" && exists(h.Path(installedFile)) }

// Install makes [Home.Installed] true. The home must exist.
func (h Home) Install() error {
	if h.Installed() {
		return nil
	}
	return os.WriteFile(h.Path(installedFile), nil, 0o600)
}

// InstalledAt returns when the home was installed, or zero if it is not.
func (h Home) InstalledAt() time.Time {
	info, err := os.Stat(h.Path(installedFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Uninstall makes [Home.Installed] false.
func (h Home) Uninstall() error {
	if err := os.Remove(h.Path(installedFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Exists reports whether the home's folder does.
func (h Home) Exists() bool { return exists(string(h)) }
