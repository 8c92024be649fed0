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

// processes is what the files in a config folder's sessions folder have said of running CLIs.
type processes struct {
	folder string
	// known holds the processes that had a file at the last look.
	known map[processID]*process
	// alive holds the sessions of running processes, and exited those whose process was seen to go.
	alive, exited map[string]bool
}

type processID struct {
	pid int64
	// start tells the process from a later one with the same pid.
	start string
}

type process struct {
	// sessions holds each id that it has had, because its tasks go on through /clear.
	sessions map[string]bool
	running  bool
}

// newProcesses takes a first look at the processes that write to a projects folder.
func newProcesses(projects string) *processes {
	p := &processes{folder: filepath.Join(filepath.Dir(projects), processesFolder), exited: map[string]bool{}}
	p.refresh()
	return p
}

func (p *processes) refresh() {
	before := p.known
	p.known, p.alive = map[processID]*process{}, map[string]bool{}
	entries, _ := os.ReadDir(p.folder) // not every version has the folder
	for _, entry := range entries {
		pid, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), ".json"), 10, 32)
		if err != nil || pid <= 0 {
			continue
		}
		data, err := os.ReadFile(filepath.Join(p.folder, entry.Name()))
		if err != nil {
			continue
		}
		note, _ := wire.Parse(data)
		id := processID{pid, note.Text("procStart")}
		for earlier := range before {
			if note == nil && earlier.pid == pid { // the file is being rewritten
				id = earlier
			}
		}
		found := before[id]
		if found == nil {
			found = &process{sessions: map[string]bool{}}
		}
		found.sessions[note.Text("sessionId")] = true
		running := id.running()
		if found.running && !running {
			p.noteExit(found)
		}
		found.running, p.known[id] = running, found
	}
	for id, earlier := range before {
		if p.known[id] == nil {
			p.noteExit(earlier)
		}
	}
	for id, found := range p.known {
		for session := range found.sessions {
			if p.alive[session] = p.alive[session] || found.running; before[id] == nil {
				delete(p.exited, session)
			}
		}
	}
}

func (p *processes) noteExit(gone *process) {
	for session := range gone.sessions {
		p.exited[session] = true
	}
}

// running is false for a process in another pid namespace, too. Nothing can be seen of it from here.
func (id processID) running() bool {
	if errors.Is(syscall.Kill(int(id.pid), 0), syscall.ESRCH) {
		return false
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id.pid))
	// The fields after the program's name start with the state, and the 20th is the time of the start.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) < 20 { // only Linux tells more than that the pid is in use
		return true
	}
	return fields[0] != "Z" && (id.start == "" || id.start == fields[19])
}
