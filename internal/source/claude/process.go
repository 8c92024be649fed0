package claude

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// processTracker learns which sessions are alive from the file that Claude Code keeps for each of its processes.
type processTracker struct {
	host   source.Host
	folder string
	// known holds the processes that had a file at the last refresh.
	known map[processID]*process
	// exited is [source.Liveness.Exited].
	exited map[string]bool
}

type processID struct {
	pid int
	// startTime distinguishes the process from a later one with the same pid. It may be empty.
	startTime string
	// startedAt is a moment after the process started, for the systems on which startTime cannot be compared.
	startedAt time.Time
}

type process struct {
	// sessions holds every session id that the process has had, because its tasks go on through /clear.
	sessions map[string]bool
	running  bool
	// waitingSince is zero unless the process shows a permission prompt. The prompt is in the session current.
	waitingSince time.Time
	current      string
}

func newProcessTracker(host source.Host, configFolder string) source.Tracker {
	return &processTracker{host: host, folder: filepath.Join(configFolder, processesFolder), exited: map[string]bool{}}
}

// Refresh reads the process files again. A process has ended if it stopped running or its file is gone.
// Not every version of Claude Code has such files.
func (t *processTracker) Refresh(bool) source.Liveness {
	previous := t.known
	t.known = map[processID]*process{}
	for _, file := range t.host.List(t.folder) {
		id, content, ok := t.readProcessFile(file, previous)
		if !ok {
			continue
		}
		proc := previous[id]
		if proc == nil {
			proc = &process{sessions: map[string]bool{}}
		}
		if content != nil {
			proc.current = content.Text("sessionId")
			proc.sessions[proc.current] = true
			proc.waitingSince = promptShownAt(content)
		}
		wasRunning := proc.running
		proc.running = t.host.IsRunning(source.Process{PID: id.pid, StartTicks: id.startTime, RunningAt: id.startedAt})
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

	alive := map[string]bool{}
	for id, proc := range t.known {
		isNew := previous[id] == nil
		for sessionID := range proc.sessions {
			if proc.running {
				alive[sessionID] = true
			}
			if isNew {
				delete(t.exited, sessionID)
			}
		}
	}
	return source.Liveness{Alive: alive, Exited: t.exited, WaitingSince: t.waitingSessions(alive)}
}

// waitingSessions returns [source.Liveness.WaitingSince]. A process that was killed leaves its file behind, so one
// that does not run counts only if its session has no other.
func (t *processTracker) waitingSessions(alive map[string]bool) map[string]time.Time {
	waiting := map[string]time.Time{}
	for _, proc := range t.known {
		mayRun := proc.running || !alive[proc.current]
		if mayRun && proc.waitingSince.After(waiting[proc.current]) {
			waiting[proc.current] = proc.waitingSince
		}
	}
	return waiting
}

func (t *processTracker) markExited(proc *process) {
	for sessionID := range proc.sessions {
		t.exited[sessionID] = true
	}
}

// readProcessFile returns the process that a file describes, and the file's content if that is whole. It reports
// false if the file is not named for a pid or cannot be read.
func (t *processTracker) readProcessFile(file source.File, previous map[processID]*process) (id processID, content wire.Object, ok bool) {
	number, err := strconv.ParseInt(strings.TrimSuffix(file.Name, ".json"), 10, 32)
	if err != nil || number <= 0 {
		return processID{}, nil, false
	}
	pid := int(number)
	data := t.host.ReadFile(file.Path, frames.MaxSize)
	if data == nil {
		return processID{}, nil, false
	}
	content, _ = wire.Parse(data)
	if content == nil {
		// The file is being rewritten, so it still belongs to the process that had this pid.
		for earlier := range previous {
			if earlier.pid == pid {
				return earlier, nil, true
			}
		}
	}
	return processID{pid: pid, startTime: content.Text("procStart"), startedAt: content.Time("startedAt")}, content, true
}
