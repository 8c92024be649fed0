package lich

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// Agent describes lich. Its frames are stored in the dialect of the agent that asked it, and so are redacted
// as that agent says.
var Agent = &source.Agent{Source: tasklog.SourceLich}

// KeptFields names what `--omit-content` keeps of a stored [Message], for the asking agent's [source.Redaction].
const KeptFields = "kind status agentId label ticketId branch checkout error by"
