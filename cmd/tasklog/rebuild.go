package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/terminal"
)

func (a *app) rebuildCommand() *cobra.Command {
	var request query.RebuildRequest
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "rebuild",
		Short: "Fold the whole log into a new generation of views",
		Long: "Fold the whole log into a new generation of views, while the old one goes on serving, then switch.\n" +
			"This happens by itself when views are missing or damaged, or when an upgrade changes the fold.",
		Example: `  tasklog rebuild
  tasklog rebuild --verify`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.connect(cmd.Context()); err != nil {
				return err
			}
			job, err := a.rebuild(cmd.Context(), request)
			switch {
			case err != nil:
				return err
			case asJSON:
				err = terminal.JSON(a.out, job)
			case !job.Verify:
				a.messages.Printf("Rebuilt the views from the log up to event %d; generation %d is serving.", job.Folded, job.Generation)
			case job.Differences == 0:
				a.messages.Printf("The views are identical to a rebuild from the log up to event %d.", job.Folded)
			}
			if job.Differences > 0 {
				return exitf(exitCheck, "the views differed from a rebuild in %s:\n  %s",
					terminal.Count(job.Differences, "record"), strings.Join(job.Examples, "\n  "))
			}
			if job.Damaged {
				return exitf(exitCheck, "the log has lost events, so the views lack them; `tasklog repair` says which runs lost what")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&request.Verify, "verify", false, "only compare, byte for byte, and exit 3 on a difference")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// rebuild asks the active projector for a rebuild, and returns its result.
func (a *app) rebuild(ctx context.Context, request query.RebuildRequest) (query.RebuildState, error) {
	var latest atomic.Pointer[query.RebuildState]
	latest.Store(&query.RebuildState{})
	defer a.messages.ShowProgress(func() terminal.Progress {
		return terminal.Progress{Label: "Rebuilding", Done: latest.Load().Folded, Total: latest.Load().Total}
	})()

	// A rebuild is asked for again if it fails, or if another projector takes over and so forgets it.
	const maxAttempts = 3
	var id string
	for attempts := 0; ; attempts++ {
		job, err := a.awaitRebuild(ctx, latest.Store)
		switch {
		case err != nil:
			return job, err
		case id != "" && job.ID == id && job.Error == "":
			return job, nil
		case attempts == maxAttempts:
			return job, errors.New("the rebuild failed: " + cmp.Or(job.Error, "the projector kept changing"))
		}
		started, err := query.Rebuild.CallRetrying(ctx, a.link.JS.Conn(), request)
		if err != nil {
			return started, err
		}
		id = started.ID
	}
}

// awaitRebuild returns the projector's latest rebuild, whoever asked for it, once none is under way.
func (a *app) awaitRebuild(ctx context.Context, progress func(*query.RebuildState)) (query.RebuildState, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		state, err := query.Projector.CallRetrying(ctx, a.link.JS.Conn(), struct{}{})
		if err != nil {
			return query.RebuildState{}, fmt.Errorf("no projector is running: %w", err)
		}
		job := cmp.Or(state.Rebuild, &query.RebuildState{Done: true})
		progress(job)
		if job.Done {
			return *job, nil
		}
		time.Sleep(pause)
	}
}

// awaitViews returns once a projector that has just started has views, whether or not it must build them.
func (a *app) awaitViews(ctx context.Context) error {
	const patience = 15 * time.Second
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		health, err := query.Status.CallRetrying(ctx, a.link.JS.Conn(), query.StatusRequest{Wait: true})
		switch {
		case err != nil:
			return err
		case health.Projector != nil && health.Projector.Rebuild != nil && !health.Projector.Rebuild.Done:
			began = time.Now()
		case health.ViewsBytes > 0:
			return nil
		case time.Since(began) > patience:
			return errors.New("see `tasklog status`")
		}
	}
}
