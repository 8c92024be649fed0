package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/projector/fold"
)

// projection is the totals together with the place in the log that they are good for. The two are saved in one
// atomic write, so a crash can neither lose an event nor count one twice.
type projection struct {
	// Seq and ID are those of the last event that was read.
	Seq uint64 `json:"seq"`
	ID  string `json:"id"`
	// Sessions holds each session's tokens by model.
	Sessions map[string]map[string]int64 `json:"sessions"`
}

func newProjection() *projection { return &projection{Sessions: map[string]map[string]int64{}} }

func load(path string) (*projection, error) {
	p := newProjection()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err != nil {
		return nil, err
	}
	return p, json.Unmarshal(data, p)
}

func (p *projection) save(path string) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o600)
}

// catchUp folds again each session that has had an event since the last call, and returns how many there were.
func (p *projection) catchUp(ctx context.Context, client *api.Client) (int, error) {
	sameLog, err := p.isOfThisLog(ctx, client)
	if err != nil {
		return 0, err
	}
	if !sameLog {
		*p = *newProjection()
	}
	changed := map[string]bool{}
	for event, err := range client.Replay(ctx, api.ReplayOptions{After: p.Seq}) {
		if err != nil {
			return 0, err
		}
		changed[event.Session] = true
		p.Seq = event.Seq
		p.ID = event.ID
	}
	for session := range changed {
		events, err := eventsOf(ctx, client, session)
		if err != nil {
			return 0, err
		}
		p.Sessions[session] = tokensByModel(fold.Of(session, events).Tasks())
	}
	return len(changed), nil
}

// isOfThisLog reports whether the log still has the last event that was read. After a restore from a backup,
// the same sequence stands for another event.
func (p *projection) isOfThisLog(ctx context.Context, client *api.Client) (bool, error) {
	if p.Seq == 0 {
		return true, nil
	}
	for event, err := range client.Replay(ctx, api.ReplayOptions{After: p.Seq - 1}) {
		return event.ID == p.ID, err
	}
	return false, nil
}

// eventsOf returns a session's events, without those of its pruned runs.
func eventsOf(ctx context.Context, client *api.Client, session string) ([]tasklog.Event, error) {
	var events []tasklog.Event
	pruned := map[string]bool{}
	for event, err := range client.Replay(ctx, api.ReplayOptions{Session: session}) {
		// The id of a session that was pruned whole fits nothing, or is the prefix of other ids.
		fitsNoneOrSeveral := errors.Is(err, api.ErrNotFound) || errors.Is(err, api.ErrAmbiguous)
		fitsAnother := err == nil && event.Session != session
		if fitsNoneOrSeveral || fitsAnother {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		if event.Type == tasklog.EventErased {
			pruned[event.Run] = true
		}
		events = append(events, event)
	}
	return slices.DeleteFunc(events, func(event tasklog.Event) bool { return pruned[event.Run] }), nil
}

// tokensByModel adds up the agents of workflows. A view has each agent's latest figure, which is a total so far.
func tokensByModel(tasks []tasklog.Task) map[string]int64 {
	totals := map[string]int64{}
	for _, task := range tasks {
		if task.Workflow == nil {
			continue
		}
		for _, agent := range task.Workflow.Agents {
			if agent.Tokens != nil {
				totals[agent.Model] += *agent.Tokens
			}
		}
	}
	return totals
}

func (p *projection) byModel() map[string]int64 {
	totals := map[string]int64{}
	for _, session := range p.Sessions {
		for model, tokens := range session {
			totals[model] += tokens
		}
	}
	return totals
}
