// Package resident is the work that the daemon does by itself once tasklog is installed: following agents,
// delivering alerts and pruning old runs.
//
// [Run] watches the home. Whenever it is installed and its settings are valid, each of those is a job, which is
// retried until the settings change. What goes wrong is kept in a file for `tasklog status`.
package resident

import (
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/daemon"
)

const (
	// watchInterval is how often the settings are looked at.
	watchInterval = 2 * time.Second
	// settleTime is how long a file that has changed is left alone, because an editor may still be writing it.
	settleTime = 500 * time.Millisecond
	// The pause before a job is tried again starts at firstRetry, and doubles up to maxRetry.
	firstRetry = time.Second
	maxRetry   = 16 * time.Second
)

// Config is the settings of [Run].
type Config struct {
	Home daemon.Home
	// Private is the daemon's connection to its own log.
	Private jetstream.JetStream
	Logger  *slog.Logger
	// Output takes what an alert's command prints.
	Output io.Writer
}

// settingsVersion changes whenever the home is installed or uninstalled, and whenever its settings are written.
type settingsVersion struct {
	installed      bool
	size, modified int64
}

func versionOf(home daemon.Home) settingsVersion {
	if !home.Installed() {
		return settingsVersion{}
	}
	version := settingsVersion{installed: true}
	if info, err := os.Stat(config.Path(home)); err == nil {
		version.size = info.Size()
		version.modified = info.ModTime().UnixNano()
	}
	return version
}

// Run does the jobs that the home's settings ask for, until ctx ends.
func Run(ctx context.Context, c Config) {
	clearProblems(c.Home) // An earlier daemon may have left some.
	for ctx.Err() == nil {
		version := versionOf(c.Home)
		jobsCtx, stopJobs := context.WithCancel(ctx)
		var jobs sync.WaitGroup
		if version.installed {
			jobs.Go(func() { runJobs(jobsCtx, c) })
		}
		awaitChange(ctx, c.Home, version)
		stopJobs()
		jobs.Wait()
		_ = backoff.Sleep(ctx, settleTime) // The loop ends with ctx.
	}
}

// awaitChange returns once the home's settings are no longer of a version, or ctx has ended.
func awaitChange(ctx context.Context, home daemon.Home, version settingsVersion) {
	for versionOf(home) == version {
		if err := backoff.SleepToMultiple(ctx, watchInterval); err != nil {
			return
		}
	}
}

// resident is the state that the jobs of one version of the settings share.
type resident struct {
	Config
	settings config.File
	problems *problems

	// team is the connection to an external log. teamMu is held while that is opened.
	team   connect.Conn
	teamMu sync.Mutex
}

// job is one piece of work. It runs until its context ends or it fails.
type job struct {
	// name is the key of its problem.
	name string
	run  func(context.Context) error
}

func runJobs(ctx context.Context, c Config) {
	r := &resident{Config: c, problems: &problems{home: c.Home, logger: c.Logger, byJob: map[string]string{}}}
	defer clearProblems(c.Home)
	settings, _, err := config.Load(c.Home)
	if err != nil {
		c.Logger.Error("nothing is recorded until the settings are mended", "cause", err)
		return
	}
	r.settings = settings
	r.team.Settings, _ = settings.TeamSettings(c.Home) // Load has checked them.
	r.team.OnDenied(func(err error) { r.problems.set("the team's log", err) })
	defer r.team.Close()

	var running sync.WaitGroup
	for _, j := range slices.Concat(r.followJobs(), r.alertJobs(), r.retentionJobs()) {
		running.Go(func() { r.keepTrying(ctx, j) })
	}
	running.Wait()
}

// keepTrying runs a job again whenever it returns, with growing pauses, until ctx ends.
func (r *resident) keepTrying(ctx context.Context, j job) {
	// A job must not begin in a home that has just been deleted, because a recorder would create that again.
	for pause := firstRetry; r.Home.Installed(); pause = min(2*pause, maxRetry) {
		err := j.run(ctx)
		if ctx.Err() != nil {
			return
		}
		r.problems.set(j.name, err)
		if backoff.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// connect returns the log into which the daemon records: the team's if the settings name one, or else its own.
func (r *resident) connect(ctx context.Context) (jetstream.JetStream, error) {
	if r.team.Private() {
		return r.Private, nil
	}
	r.teamMu.Lock()
	defer r.teamMu.Unlock()
	if !r.team.IsOpen() {
		if err := r.team.Open(ctx); err != nil {
			return nil, err
		}
	}
	return r.team.JS, nil
}
