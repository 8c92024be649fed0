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

// retelling works out, from a survey, the frames that make up for a gap.
type retelling struct {
	*survey
	// sameProcess is true if the server is known not to have restarted.
	sameProcess bool

	frames []wire.Object
	// latest is the time of the latest entry among them.
	latest time.Time
	// running and waiting hold what the server showed to be so, by life or subagent.
	running, waiting map[string]bool
	// told holds the sessions that have their frames, and linked the shells and subagents that have a call.
	told, linked map[string]bool
}

// store records what a survey found: first what the stream would have told, and then, for each task
// that is left without an end, whether it still runs.
func (f *follower) store(s *survey) error {
	r := &retelling{
		survey: s, sameProcess: s.work.process != "" && s.work.process == f.process,
		running: map[string]bool{}, waiting: map[string]bool{}, told: map[string]bool{}, linked: map[string]bool{},
	}
	for _, root := range s.roots {
		r.tell(root, 0)
	}
	// The subagents that are left have no launch in what was read, and may have tasks all the same.
	for _, id := range slices.Sorted(maps.Keys(s.histories)) {
		if r.told[s.histories[id].Parent] {
			r.tell(id, 1)
		}
	}
	if r.latest.After(f.heard) && s.whole {
		f.heard = r.latest
	}
	for _, frame := range r.frames {
		if err := f.addFound(frame); err != nil {
			return err
		}
	}
	return f.checkOpenTasks(r)
}

// checkOpenTasks records whether each task of the surveyed sessions that has no end still runs.
func (f *follower) checkOpenTasks(r *retelling) error {
	checked := map[string]bool{}
	for _, t := range slices.Concat(r.open, f.selector.Live()) {
		if !slices.Contains(r.roots, t.Root) || checked[t.Life] {
			continue
		}
		checked[t.Life] = true
		name := t.Life
		if t.Kind() == tasklog.KindAgent {
			name = t.ID
		}
		check := opencode.Check{
			Running:  r.running[t.Life] || r.work.active[t.ID] || r.shell(t.Job) != nil,
			Answered: t.Waiting && !r.waiting[name],
		}
		// That a task runs on is news once after each break, in which its run may have been closed.
		if f.unchecked[t.Life] || !check.Running || check.Answered {
			if err := f.addFound(check.Frame(t, r.conn.now())); err != nil {
				return err
			}
		}
		delete(f.unchecked, t.Life)
	}
	f.inherited = slices.DeleteFunc(f.inherited, func(t opencode.Task) bool { return slices.Contains(r.roots, t.Root) })
	return nil
}

// tell adds the frames of one session's news, and of its subagents'.
func (r *retelling) tell(id string, depth int) {
	h := r.histories[id]
	if h == nil || r.told[id] || depth > maxDepth {
		return
	}
	r.told[id] = true
	r.frames = append(r.frames, r.conn.protocol().SessionFrame(h.Session))
	for i := range h.entries {
		r.link(h, i)
	}
	// last holds the place of the last entry about each job or subagent.
	last, launched := map[string]int{}, map[string]bool{}
	for i, e := range h.entries {
		last[cmp.Or(e.Job, e.Child)] = i
	}
	for i, e := range h.entries {
		work := cmp.Or(e.Job, e.Child)
		r.running[e.Life] = e.Life != "" && (work == "" || last[work] == i) && r.runs(h, i)
		endsLaunched := e.Life == "" && launched[work]
		isNews := r.running[e.Life] || r.wasOpen(e) || e.Changed.After(r.since) || endsLaunched
		if !isNews {
			continue
		}
		if e.Changed.After(r.latest) {
			r.latest = e.Changed
		}
		if shell := r.shell(e.Job); shell != nil {
			r.frames = append(r.frames, opencode.ShellFrame(shell))
		}
		r.frames = append(r.frames, e.Frames...)
		// A subagent's own news follows its latest launch.
		launchesAgain := func(later opencode.Entry) bool { return later.Life != "" && later.Child == e.Child }
		if e.Life != "" && e.Child != "" && !slices.ContainsFunc(h.entries[i+1:last[work]+1], launchesAgain) {
			r.tell(e.Child, depth+1)
		}
		launched[work] = e.Yielded && work != ""
	}
	for _, request := range h.permissions {
		frame, session, life := r.conn.protocol().PermissionFrame(request, r.conn.now())
		r.frames = append(r.frames, frame)
		r.waiting[session], r.waiting[life] = true, true
	}
}

// runs reports whether the server showed a call's work to go on. A call that a dead server left
// behind is stored as running for ever.
func (r *retelling) runs(h *history, i int) bool {
	switch e := h.entries[i]; {
	case !e.Pending && !e.Yielded:
		return false
	case e.Child != "":
		return r.work.active[e.Child]
	case e.Kind == tasklog.KindShell && e.Job != "":
		return r.shell(e.Job) != nil
	case e.Yielded: // no list has the jobs of other tools, but one that ends leaves a notice
		return r.sameProcess && (r.wasOpen(e) || e.Changed.After(r.since))
	}
	return r.work.active[h.ID] && i >= h.current
}

// link finds the shell or the subagent of a call that is stored without one.
func (r *retelling) link(h *history, i int) {
	e := &h.entries[i]
	if e.Life == "" || e.Job != "" || !e.Pending && e.Child != "" {
		return
	}
	job, child := "", r.childOf(*e)
	if t := r.task(e.Life); t != nil {
		job = t.Job
	}
	if e.Pending && i >= h.current && job == "" && child == "" {
		job, child = r.unclaimed(h, e)
	}
	r.linked[job], r.linked[child] = true, true
	e.Link(job, child)
}

// unclaimed returns a running shell with a call's command, or a subagent with its description,
// that no other call has.
func (r *retelling) unclaimed(h *history, e *opencode.Entry) (job, child string) {
	free := func(id string) bool {
		return !r.linked[id] && !slices.ContainsFunc(h.entries, func(other opencode.Entry) bool { return other.Job == id || other.Child == id })
	}
	switch e.Kind {
	case tasklog.KindShell:
		for _, shell := range r.work.shells {
			if id := shell.Text("id"); ownerOf(shell) == h.ID && shell.Text("command") == e.Label && free(id) {
				return id, ""
			}
		}
	case tasklog.KindAgent:
		for _, id := range slices.Sorted(maps.Keys(r.work.active)) {
			if info := r.infos[id]; info.Text("parentID") == h.ID && strings.HasPrefix(info.Text("title"), e.Label) && free(id) {
				return "", id
			}
		}
	}
	return "", ""
}
