package lich

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// Agent describes lich. Its frames are stored in the dialect of the agent that asked it.
var Agent = &source.Agent{
	Source: tasklog.SourceLich,
	Redaction: source.Redaction{
		Words:   []string{"kind", "status", "stopped_by"},
		Content: []string{"result", "request"},
	},
}
