package resident

import (
	"context"
	"errors"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const (
	retentionJob      = "pruning old runs"
	retentionInterval = time.Hour
)

func (r *resident) retentionJobs() []job {
	if r.settings.Retention.OlderThan == "" {
		return nil
	}
	return []job{{name: retentionJob, run: r.keepPruning}}
}

// keepPruning prunes the daemon's own log. A team's log is for its operator to prune.
func (r *resident) keepPruning(ctx context.Context) error {
	for {
		if err := r.pruneBefore(ctx, time.Now().Add(-r.settings.Retention.OlderThan.Duration())); err != nil {
			return err
		}
		r.problems.set(retentionJob, nil)
		if err := backoff.Sleep(ctx, retentionInterval); err != nil {
			return err
		}
	}
}

func (r *resident) pruneBefore(ctx context.Context, end time.Time) error {
	client := api.New(r.Private)
	list, err := client.Runs(ctx, tasklog.RunFilter{Until: end}, api.ListOptions{Limit: -1})
	if err != nil {
		return err
	}
	if list.Behind > 0 {
		return errors.New("the views are behind the log")
	}
	runs, err := prune.WithLinked(list.Runs, func(id string) (tasklog.Run, error) { return client.Run(ctx, id) })
	if err != nil {
		return err
	}
	runs, _, err = prune.Policy{EndedBefore: end}.Choose(runs)
	if err != nil || len(runs) == 0 {
		return err
	}
	result, err := prune.Prune(ctx, eventlog.Open(r.Private), runs, func(int) {})
	r.Logger.Info("pruned old runs", "runs", len(result.Erased), "ended_before", end)
	return err
}
