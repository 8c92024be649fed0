package redact

import (
	"cmp"
	"path/filepath"
	"strings"
)

var (
	// scriptFlag matches the flags after which a shell takes its script.
	scriptFlag = lazily(`^(?:-[a-z]*c|--command)$`)
	// assignment matches NAME=value in a script, with the value in single, double or no quotes.
	assignment = lazily(`(\w+)=(?:'([^']*)'|"([^"]*)"|([^\s;&|()<>"']+))`)
)

// Assignments returns the NAME=value pairs in a command line, for [Config.Environ]: the arguments
// that are one, and the words of a script that are.
func Assignments(argv []string) (pairs []string) {
	scriptNext, allScript := false, false
	for _, arg := range argv {
		name, _, found := strings.Cut(arg, "=")
		if found && !scriptNext && !allScript && !strings.ContainsAny(name, " \t\n;&|") {
			pairs = append(pairs, arg)
		} else if found {
			for _, m := range assignment().FindAllStringSubmatch(arg, -1) {
				// A value that the shell expands only refers to a secret.
				if !strings.ContainsAny(m[3]+m[4], "$`") {
					pairs = append(pairs, m[1]+"="+cmp.Or(m[2], m[3], m[4]))
				}
			}
		}
		scriptNext = scriptNext && strings.HasPrefix(arg, "-") || scriptFlag().MatchString(arg)
		// These hand all their arguments to a shell.
		allScript = allScript || filepath.Base(arg) == "ssh" || filepath.Base(arg) == "watch"
	}
	return pairs
}
