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
	switch {
	case err == nil && p.byJob[job] == "", err != nil && p.byJob[job] == err.Error():
		return
	case err == nil:
		delete(p.byJob, job)
	default:
		if p.byJob == nil {
			p.byJob = map[string]string{}
		}
		p.byJob[job] = err.Error()
		p.logger.Warn("a job has failed", "job", job, "cause", err)
	}
	// A failure to write costs only the accuracy of `tasklog status`.
	staged := p.home.Path(problemsFile + ".new")
	if os.WriteFile(staged, codec.MustMarshal(p.byJob), 0o600) == nil {
		_ = os.Rename(staged, p.home.Path(problemsFile))
	}
}

func (p *problems) clearAll() { _ = os.Remove(p.home.Path(problemsFile)) }
