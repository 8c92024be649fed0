package shell

import (
	"os"
	"os/user"
)

// AccountName returns the name of the account under which this process runs, or "". It falls back on the
// environment, because a container may run under an id that has no account.
func AccountName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}
