// Package exec is the dialect of exec.
package exec

import "github.com/tasklog-dev/tasklog/internal/dialect"

// Dialects lists its wire formats.
var Dialects []*dialect.Dialect
