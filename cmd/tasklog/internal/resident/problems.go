package resident

import (
	"log/slog"
	"os"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

const problemsFile = "problems.json"

// problems holds the latest failure of each job that has not succeeded since. It is safe for concurrent use.
type problems struct {
	home   daemon.Home
	logger *slog.Logger

	mu    sync.Mutex
	byJob map[string]string
}

// Problems returns what is wrong with each of the running daemon's jobs, by the job's name.
func Problems(home daemon.Home) map[string]string {
	var byJob map[string]string
	data, _ := os.ReadFile(home.Path(problemsFile)) // There is no file while all is well.
	_ = codec.Unmarshal(data, &byJob)
	return byJob
}

// set records a job's failure, or that it has succeeded if err is nil. A failure is logged only if it is a new one.
func (p *problems) set(job string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var message string
	if err != nil {
		message = err.Error()
	}
	if p.byJob[job] == message {
		return
	}
	if err == nil {
		delete(p.byJob, job)
	} else {
		p.byJob[job] = message
		p.logger.Warn("a job has failed", "job", job, "cause", err)
	}
	p.save()
}

// save replaces the file in one step. A failure costs only the accuracy of `tasklog status`.
func (p *problems) save() {
	staged := p.home.Path(problemsFile + ".new")
	if err := os.WriteFile(staged, codec.MustMarshal(p.byJob), 0o600); err != nil {
		return
	}
	_ = os.Rename(staged, p.home.Path(problemsFile))
}

// clearProblems removes the file of problems, if there is one.
func clearProblems(home daemon.Home) { _ = os.Remove(home.Path(problemsFile)) }
