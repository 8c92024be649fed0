package decode

import (
	"os"
	"os/user"
	"sync"
)

// SetLocalOrigin says that the input's runs took place on this machine, under this account. What is unknown is
// left out.
func (o *Options) SetLocalOrigin() {
	o.Opened.Host, _ = os.Hostname()
	o.Opened.User = accountName()
}

// accountName falls back on the environment, because a container may run under an id that has no account.
var accountName = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
})
