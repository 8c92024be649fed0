package source

import (
	"regexp"

	"github.com/tasklog-dev/tasklog"
)

// NamePattern is the form of a source's name.
const NamePattern = `[a-z][a-z0-9-]{0,31}`

var wholeName = regexp.MustCompile(`^` + NamePattern + `$`)

// IsValidName reports whether a source can have a name.
func IsValidName(name tasklog.Source) bool { return wholeName.MatchString(string(name)) }
