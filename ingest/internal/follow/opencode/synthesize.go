package opencode

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// synthesis is the frames that make up for a gap in the stream, and what was learned while making them.
type synthesis struct {
	state *serverState
	// sameProcess is true if the server is known not to have restarted.
	sameProcess bool

	frames []wire.Object
	// latest is the time of the latest history entry among the frames.
	latest time.Time
	// running says, by life, whether the work of a call is still running.
	running map[string]bool
	// waiting holds the lives and the sessions that have an open question or request for permission.
	waiting map[string]bool
	// visited holds the sessions whose frames have been added.
	visited map[string]bool
	// claimed holds the ids of the shells and subagents that linkCall has given to a call.
	claimed map[string]bool
}

// synthesizeFrames works out the frames that the stream would have carried since state.since. It makes no
// requests. The previousProcess is the server's process at the last full catch-up.
func synthesizeFrames(state *serverState, previousProcess string) *synthesis {
	s := &synthesis{
		state:       state,
		sameProcess: previousProcess != "" && previousProcess == state.activity.process,
		running:     map[string]bool{},
		waiting:     map[string]bool{},
		visited:     map[string]bool{},
		claimed:     map[string]bool{},
	}
	for _, root := range state.completeRoots {
		s.addSession(root, 0)
	}
	// A subagent may have tasks even though its launch is not among the entries that were added.
	for _, id := range slices.Sorted(maps.Keys(state.histories)) {
		if parent := state.histories[id].Parent; s.visited[parent] {
			s.addSession(id, 1)
		}
	}
	return s
}

// check returns what the server showed of a task whose end has not been seen.
func (s *synthesis) check(task opencode.Task) opencode.Check {
	// A subagent's requests are those of its session, which has the task's id.
	waitingKey := task.Life
	if task.Kind() == tasklog.KindAgent {
		waitingKey = task.ID
	}
	return opencode.Check{
		Running:  s.running[task.Life] || s.state.activity.busySessions[task.ID] || s.state.runningShell(task.Job) != nil,
		Answered: task.Waiting && !s.waiting[waitingKey],
	}
}

// addSession adds the frames of one session and of the subagents that it launched, unless it has been visited.
func (s *synthesis) addSession(id string, depth int) {
	h := s.state.histories[id]
	if h == nil || s.visited[id] || depth > maxDepth {
		return
	}
	s.visited[id] = true
	protocol := s.state.conn.protocol()
	s.frames = append(s.frames, protocol.SessionFrame(h.Session))
	for i := range h.entries {
		s.linkCall(h, i)
	}
	s.addEntries(h, depth)
	for _, request := range h.requests {
		s.frames = append(s.frames, request.Frame)
		s.waiting[request.Session] = true
		s.waiting[request.Life] = true
	}
}

// addEntries adds the frames of those entries of a history that the log may lack or that are still running.
func (s *synthesis) addEntries(h *history, depth int) {
	// lastIndex maps the id of each job or subagent to the index of the last entry about it.
	lastIndex := map[string]int{}
	for i, entry := range h.entries {
		lastIndex[workID(entry)] = i
	}
	// launched holds the jobs and subagents whose launch has been added, and whose end has not.
	launched := map[string]bool{}
	for i, entry := range h.entries {
		work := workID(entry)
		superseded := work != "" && lastIndex[work] != i
		running := isCall(entry) && !superseded && s.isRunning(h, i)
		s.running[entry.Life] = running

		// If a launch was added, then its end must be too, however old that is.
		endsAddedLaunch := !isCall(entry) && launched[work]
		// A failure is stored only with the subagent's end, so a new selector must learn of it however old it is.
		needed := running || endsAddedLaunch || entry.Failure || s.state.mayHaveMissed(entry)
		if !needed {
			continue
		}
		s.addEntry(entry)
		// A subagent's own frames follow its latest launch.
		if launchesSubagent(entry) && !launchesSession(h.entries[i+1:lastIndex[work]+1], entry.Child) {
			s.addSession(entry.Child, depth+1)
		}
		launched[work] = entry.Yielded && work != ""
	}
}

func (s *synthesis) addEntry(entry opencode.Entry) {
	if entry.Changed.After(s.latest) {
		s.latest = entry.Changed
	}
	if shell := s.state.runningShell(entry.Job); shell != nil {
		s.frames = append(s.frames, opencode.ShellFrame(shell))
	}
	s.frames = append(s.frames, entry.Frames...)
}

// isCall reports whether an entry is a tool call, as opposed to a notice, an abort or a failure.
func isCall(entry opencode.Entry) bool { return entry.Life != "" }

// workID returns the id of the job or the subagent that an entry is about, or "" if there is none.
func workID(entry opencode.Entry) string { return cmp.Or(entry.Job, entry.Child) }

func launchesSubagent(entry opencode.Entry) bool { return isCall(entry) && entry.Child != "" }

// launchesSession reports whether any of the entries is a call that launches the subagent with a given session.
func launchesSession(entries []opencode.Entry, child string) bool {
	return slices.ContainsFunc(entries, func(entry opencode.Entry) bool { return isCall(entry) && entry.Child == child })
}

// isRunning reports whether the server showed that the work of the call at index i goes on. The history
// alone cannot be trusted, because a call that a dead server left behind is stored as running for ever.
func (s *synthesis) isRunning(h *history, i int) bool {
	call := h.entries[i]
	busy := s.state.activity.busySessions
	switch {
	case !call.Pending && !call.Yielded:
		return false
	case call.Child != "":
		return busy[call.Child]
	case call.Kind == tasklog.KindShell && call.Job != "":
		return s.state.runningShell(call.Job) != nil
	case call.Yielded:
		// The server does not list the jobs of other tools. One that ended would have left a notice,
		// unless it died with the server.
		return s.sameProcess && s.state.mayHaveMissed(call)
	default:
		return busy[h.ID] && h.isCurrent(i)
	}
}

// linkCall finds the shell or the subagent of the entry at index i, if that is a call that is stored without one.
// It prefers what the stream showed. Failing that, it matches a call in progress against what is running.
func (s *synthesis) linkCall(h *history, i int) {
	call := &h.entries[i]
	alreadyLinked := call.Job != "" || (call.Child != "" && !call.Pending)
	if !isCall(*call) || alreadyLinked {
		return
	}
	var job string
	if task := s.state.openTask(call.Life); task != nil {
		job = task.Job
	}
	child := s.state.subagentOf(*call)
	inProgress := call.Pending && h.isCurrent(i)
	if inProgress && job == "" && child == "" {
		switch call.Kind {
		case tasklog.KindShell:
			job = s.findUnclaimedShell(h, call.Label)
		case tasklog.KindAgent:
			child = s.findUnclaimedSubagent(h, call.Label)
		}
	}
	s.claimed[job] = true
	s.claimed[child] = true
	call.Link(job, child)
}

// findUnclaimedShell returns the id of a session's running shell that has a given command and no call, or "".
func (s *synthesis) findUnclaimedShell(h *history, command string) string {
	for _, shell := range s.state.activity.shells {
		id := shell.Text("id")
		matches := sessionOfShell(shell) == h.ID && shell.Text("command") == command
		if matches && !s.isClaimed(h, id) {
			return id
		}
	}
	return ""
}

// findUnclaimedSubagent returns the id of a session's busy subagent that has a given description and no call, or "".
func (s *synthesis) findUnclaimedSubagent(h *history, description string) string {
	for _, id := range slices.Sorted(maps.Keys(s.state.activity.busySessions)) {
		info := s.state.sessionInfos[id]
		matches := info.Text("parentID") == h.ID && strings.HasPrefix(info.Text("title"), description)
		if matches && !s.isClaimed(h, id) {
			return id
		}
	}
	return ""
}

// isClaimed reports whether a shell or a subagent already belongs to a call or is named in a history.
func (s *synthesis) isClaimed(h *history, id string) bool {
	namesID := func(entry opencode.Entry) bool { return entry.Job == id || entry.Child == id }
	return s.claimed[id] || slices.ContainsFunc(h.entries, namesID)
}
