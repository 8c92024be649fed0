package claude

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const metaFileSuffix = ".meta.json"

// launches knows which tool call launched each of a session's subagents. It reads that from the subagents' meta
// files, and only when it is asked, because a transcript lacks the id only if the call gave an error.
type launches struct {
	subagentByCall map[string]string
	// isRead holds the names of the meta files that have been read.
	isRead map[string]bool
}

// subagentOf returns the subagent that a call launched, or "" if the session's folder does not tell.
func (l *launches) subagentOf(folder, call string) string {
	if subagent := l.subagentByCall[call]; subagent != "" {
		return subagent
	}
	if l.isRead == nil {
		l.subagentByCall = map[string]string{}
		l.isRead = map[string]bool{}
	}
	subagents := filepath.Join(folder, "subagents")
	entries, _ := os.ReadDir(subagents) // A session without subagents has no such folder.
	for _, entry := range entries {
		name, isMeta := strings.CutSuffix(compressed.TrimSuffix(entry.Name()), metaFileSuffix)
		if !isMeta || l.isRead[name] || !entry.Type().IsRegular() {
			continue
		}
		// If the file cannot be read, the selector counts the call's error as not understood.
		data, _ := compressed.ReadFile(filepath.Join(subagents, entry.Name()), frames.MaxSize)
		if launchedBy := wire.Peek(data, "toolUseId"); launchedBy != "" {
			l.subagentByCall[launchedBy] = strings.TrimPrefix(name, "agent-")
			l.isRead[name] = true
		}
	}
	return l.subagentByCall[call]
}
