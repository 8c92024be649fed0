package decode

import (
	"os"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

// SetLocalOrigin says that the input's runs took place on this machine, under this account. What is unknown is
// left out.
func (o *Options) SetLocalOrigin() {
	o.Opened.Host, _ = os.Hostname()
	o.Opened.User = shell.AccountName()
}
