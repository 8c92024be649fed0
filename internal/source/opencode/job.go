package opencode

import "github.com/tasklog-dev/tasklog/internal/source/wire"

// job is what a selector knows of a shell, or of the work of a tool that yielded.
type job struct {
	// task is nil until a call names the job. That never happens for a shell that the user ran.
	task *task
	// buffered holds the JSON text of the cut frames that came while task was nil.
	buffered      []string
	began, exited bool
}

func (s *Selector) findOrAddJob(id string) *job {
	j := s.jobs.get(id)
	if j == nil {
		j = &job{}
		s.jobs.put(id, j)
	}
	return j
}

// linkJob records which task a job belongs to, and keeps the frames that were buffered until then.
func (s *Selector) linkJob(t *task, id string) {
	j := s.findOrAddJob(id)
	t.Job = id
	j.task = t
	for _, cut := range j.buffered {
		s.keepCut(t, nil, wire.Split([]byte(cut)), nil)
	}
	j.buffered = nil
	if j.exited {
		s.markEnded(t)
	}
}

// keepOrBuffer keeps a frame for a job's task, or buffers it if that is not known yet.
func (s *Selector) keepOrBuffer(j *job, e *event, frame wire.Object) {
	if j.task == nil {
		j.buffered = append(j.buffered, s.protocol.cut(e, frame).JSON())
		return
	}
	s.keep(j.task, e, frame)
}

func (s *Selector) handleShellBegan(e *event, frame wire.Object) {
	j := s.findOrAddJob(e.job)
	if !j.began {
		j.began = true
		s.keepOrBuffer(j, e, frame)
	}
}

// handleShellExited returns the root session of the shell's task, which the frame does not name, or ""
// if the task is not known.
func (s *Selector) handleShellExited(e *event, frame wire.Object) (root string) {
	j := s.findOrAddJob(e.job)
	if !j.exited {
		j.exited = true
		s.keepOrBuffer(j, e, frame)
	}
	if j.task == nil {
		return ""
	}
	s.markEnded(j.task)
	return j.task.Root
}
