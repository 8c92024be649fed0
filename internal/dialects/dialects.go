// Package dialects lists the wire formats that this release can record and fold.
package dialects

import (
	"slices"

	"github.com/tasklog-dev/tasklog/internal/dialect"
	"github.com/tasklog-dev/tasklog/internal/dialect/claude"
	"github.com/tasklog-dev/tasklog/internal/dialect/exec"
	"github.com/tasklog-dev/tasklog/internal/dialect/opencode"
	"github.com/tasklog-dev/tasklog/internal/wire"
)

var all = slices.Concat(claude.Dialects, opencode.Dialects, exec.Dialects)

// Named returns the dialect that an event names, or nil.
func Named(name string) *dialect.Dialect {
	for _, d := range all {
		if d.Name == name {
			return d
		}
	}
	return nil
}

// Recognize returns the dialect that a frame is in. If there is none, it may have advice.
func Recognize(frame wire.Object) (d *dialect.Dialect, advice string) {
	for _, d := range all {
		if d.Recognize(frame) {
			return d, ""
		}
		if advice == "" && d.Advise != nil {
			advice = d.Advise(frame)
		}
	}
	return nil, advice
}
