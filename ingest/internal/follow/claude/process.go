package claude

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// processTracker learns which sessions are alive from the file that Claude Code keeps for each of its processes.
// A session that is in neither alive nor exited may still have a process that cannot be seen from here.
type processTracker struct {
	folder string
	// known holds the processes that had a file at the last refresh.
	known map[processID]*process
	// alive holds the ids of the sessions that had a running process at the last refresh.
	alive map[string]bool
	// exited holds the ids of the sessions whose process was seen to end, until a new process takes them up.
	exited map[string]bool
}

type processID struct {
	pid int64
	// startTime distinguishes the process from a later one with the same pid. It may be empty.
	startTime string
}

type process struct {
	// sessions holds every session id that the process has had, because its tasks go on through /clear.
	sessions map[string]bool
	running  bool
}

// newProcessTracker returns an up-to-date tracker of the processes that write to a projects folder.
func newProcessTracker(projects string) *processTracker {
	t := &processTracker{folder: filepath.Join(filepath.Dir(projects), processesFolder), exited: map[string]bool{}}
	t.refresh()
	return t
}

// refresh reads the process files again. A process has ended if it stopped running or its file is gone.
func (t *processTracker) refresh() {
	previous := t.known
	t.known = map[processID]*process{}
	entries, _ := os.ReadDir(t.folder) // Not every version of Claude Code has the folder.
	for _, entry := range entries {
		id, sessionID, ok := readProcessFile(filepath.Join(t.folder, entry.Name()), previous)
		if !ok {
			continue
		}
		proc := previous[id]
		if proc == nil {
			proc = &process{sessions: map[string]bool{}}
		}
		proc.sessions[sessionID] = true
		wasRunning := proc.running
		proc.running = id.isRunning()
		if wasRunning && !proc.running {
			t.markExited(proc)
		}
		t.known[id] = proc
	}
	for id, proc := range previous {
		if t.known[id] == nil {
			t.markExited(proc)
		}
	}

	t.alive = map[string]bool{}
	for id, proc := range t.known {
		isNew := previous[id] == nil
		for sessionID := range proc.sessions {
			if proc.running {
				t.alive[sessionID] = true
			}
			if isNew {
				delete(t.exited, sessionID)
			}
		}
	}
}

func (t *processTracker) markExited(proc *process) {
	for sessionID := range proc.sessions {
		t.exited[sessionID] = true
	}
}

// readProcessFile returns the process that a file describes, and its current session. It reports false
// if the file is not named for a pid or cannot be read.
func readProcessFile(path string, previous map[processID]*process) (id processID, sessionID string, ok bool) {
	pid, err := strconv.ParseInt(strings.TrimSuffix(filepath.Base(path), ".json"), 10, 32)
	if err != nil || pid <= 0 {
		return processID{}, "", false
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return processID{}, "", false
	}
	content, _ := wire.Parse(data)
	if content == nil {
		// The file is being rewritten, so it still belongs to the process that had this pid.
		for earlier := range previous {
			if earlier.pid == pid {
				return earlier, "", true
			}
		}
	}
	return processID{pid: pid, startTime: content.Text("procStart")}, content.Text("sessionId"), true
}

// These index the fields of /proc/PID/stat that follow the program's name.
const (
	statState     = 0
	statStartTime = 19
)

// isRunning reports whether the process is running. It is false for a process in another pid namespace,
// which cannot be seen from here.
func (id processID) isRunning() bool {
	if err := syscall.Kill(int(id.pid), 0); errors.Is(err, syscall.ESRCH) {
		return false
	}
	// Only Linux can tell more than that the pid is in use.
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id.pid))
	if err != nil {
		return true
	}
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	fields := strings.Fields(string(afterName))
	if len(fields) <= statStartTime {
		return true
	}
	isZombie := fields[statState] == "Z"
	pidReused := id.startTime != "" && id.startTime != fields[statStartTime]
	return !isZombie && !pidReused
}
