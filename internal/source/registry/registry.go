// Package registry lists the wire formats that this release can record and fold.
package registry

import (
	"slices"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

var all = slices.Concat(claude.Dialects, opencode.Dialects, exec.Dialects)

// Dialect returns the dialect that an event names, or nil.
func Dialect(name string) *source.Dialect {
	for _, d := range all {
		if d.Name == name {
			return d
		}
	}
	return nil
}

// Recognize returns the dialect that a frame is in. If there is none, it may have advice.
func Recognize(frame wire.Object) (d *source.Dialect, advice string) {
	for _, d := range all {
		if d.Recognize(frame) {
			return d, ""
		}
		if advice == "" && d.Hint != nil {
			advice = d.Hint(frame)
		}
	}
	return nil, advice
}
