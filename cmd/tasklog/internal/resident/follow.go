package resident

import (
	"context"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// flushTimeout is how long a follower of a server holds up the daemon's stop. Its spool keeps the rest.
const flushTimeout = time.Second

// Target is a folder or a server that the settings ask the daemon to follow.
type Target struct {
	Source tasklog.Source
	// Place is as in [ingest.FollowConfig.Target].
	Place string
}

// Targets returns what the settings ask the daemon to follow.
func Targets(settings config.File) []Target {
	var targets []Target
	for _, name := range slices.Sorted(maps.Keys(settings.Follow)) {
		for _, place := range settings.Follow[name] {
			if target := newTarget(name, place); !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

func newTarget(name, place string) Target {
	if name == config.OpencodeKey {
		if place == config.OpencodeService {
			place = ""
		}
		return Target{Source: tasklog.SourceOpencode, Place: place}
	}
	if below, isInHome := strings.CutPrefix(place, "~/"); isInHome {
		userHome, _ := os.UserHomeDir() // Without one, the folder is reported as missing.
		place = filepath.Join(userHome, below)
	}
	target := Target{Place: place}
	for _, layout := range registry.Layouts() {
		if layout.Name == name {
			target.Source = layout.Main.Source
		}
	}
	return target
}

// Name returns the target's place for a person, without any password.
func (t Target) Name() string {
	if t.Source != tasklog.SourceOpencode {
		return t.Place
	}
	if server, err := url.Parse(t.Place); err == nil && server.Host != "" {
		return server.Host
	}
	return config.OpencodeService
}

// Job returns the key of the target's follower in [Problems].
func (t Target) Job() string { return "following " + t.Name() }

// IsMissing reports whether the target is a folder that does not exist. The agent may be installed later.
func (t Target) IsMissing() bool {
	_, err := os.Stat(t.Place)
	return t.Source != tasklog.SourceOpencode && os.IsNotExist(err)
}

func (r *resident) followJobs() []job {
	var jobs []job
	for _, target := range Targets(r.settings) {
		jobs = append(jobs, job{name: target.Job(), run: func(ctx context.Context) error { return r.follow(ctx, target) }})
	}
	return jobs
}

func (r *resident) follow(ctx context.Context, target Target) error {
	for target.IsMissing() {
		if err := backoff.SleepToMultiple(ctx, watchInterval); err != nil {
			return err
		}
	}
	js, err := r.connect(ctx)
	if err != nil {
		return err
	}
	if !r.Home.Installed() {
		return nil // The home was deleted or uninstalled meanwhile, and a recorder would create it again.
	}
	r.problems.set(target.Job(), nil)
	recorder := ingest.NewRecorder(ingest.Config{
		JetStream:    js,
		Dir:          string(r.Home),
		LogName:      r.team.Name(),
		FlushTimeout: flushTimeout,
		Notify:       func(message string) { r.Logger.Info(message) },
	})
	return recorder.Follow(ctx, ingest.FollowConfig{Options: r.settings.Options(), Source: target.Source, Target: target.Place})
}
