package redact

import (
	"cmp"
	"path/filepath"
	"strings"
)

var (
	// scriptFlag matches the flags after which a shell takes its script.
	scriptFlag = lazyRegexp(`^(?:-[a-z]*c|--command)$`)
	// assignment matches NAME=value in a script, with the value in single, double or no quotes.
	assignment = lazyRegexp(`(\w+)=(?:'([^']*)'|"([^"]*)"|([^\s;&|()<>"']+))`)
)

// Assignments returns the NAME=value pairs in a command line, for [Config.Environ]. An argument that is such a
// pair is taken whole. An argument that is a shell script is searched for them.
func Assignments(argv []string) (pairs []string) {
	afterScriptFlag := false
	afterShellRunner := false
	for _, arg := range argv {
		name, _, hasEquals := strings.Cut(arg, "=")
		if hasEquals {
			isScript := afterScriptFlag || afterShellRunner || strings.ContainsAny(name, " \t\n;&|")
			if isScript {
				pairs = append(pairs, scriptAssignments(arg)...)
			} else {
				pairs = append(pairs, arg)
			}
		}

		// Other flags may stand between a script flag and its script, as in `sh -c -- script`.
		scriptStillToCome := afterScriptFlag && strings.HasPrefix(arg, "-")
		afterScriptFlag = scriptStillToCome || scriptFlag().MatchString(arg)
		afterShellRunner = afterShellRunner || isShellRunner(arg)
	}
	return pairs
}

// isShellRunner reports whether an argument names a program that hands all of its own arguments to a shell.
func isShellRunner(arg string) bool {
	program := filepath.Base(arg)
	return program == "ssh" || program == "watch"
}

// scriptAssignments returns the NAME=value pairs in a shell script, without their quotes. It leaves out a
// value that the shell expands, because that only refers to a secret.
func scriptAssignments(script string) (pairs []string) {
	for _, match := range assignment().FindAllStringSubmatch(script, -1) {
		name, singleQuoted, doubleQuoted, unquoted := match[1], match[2], match[3], match[4]
		isExpanded := strings.ContainsAny(doubleQuoted+unquoted, "$`")
		if !isExpanded {
			pairs = append(pairs, name+"="+cmp.Or(singleQuoted, doubleQuoted, unquoted))
		}
	}
	return pairs
}
