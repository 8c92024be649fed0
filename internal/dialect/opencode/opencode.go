// Package opencode is the dialect of opencode.
package opencode

import "github.com/tasklog-dev/tasklog/internal/dialect"

// Dialects lists its wire formats.
var Dialects []*dialect.Dialect
