package ingest

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/disk"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/opencode"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/followers"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// FollowConfig says which agent [Recorder.Follow] records.
type FollowConfig struct {
	// Options has the labels and the redaction. Its KeepOpen has no effect.
	Options
	// Source is [tasklog.SourceClaudeCode], [tasklog.SourceCodex] or [tasklog.SourceOpencode].
	Source tasklog.Source
	// Target is the folder of Claude Code or Codex, or the URL of an opencode server. If it is empty, the agent is
	// looked for where its own environment variables and defaults say.
	Target string
}

// opencodeDir holds the checkpoints of opencode's follower. It is in existing recorders' folders, so its name
// cannot change.
const opencodeDir = "follow"

// checkpointDirs returns the folders within a recorder's that hold followers' checkpoints.
func checkpointDirs() []string {
	dirs := []string{opencodeDir}
	for _, layout := range registry.Layouts() {
		dirs = append(dirs, layout.Name)
	}
	return dirs
}

// Follow records every session of an agent that nobody wrapped, as `tasklog follow` does, until ctx ends.
// It keeps a checkpoint in the recorder's folder, so the next call goes on from there.
// If another call follows the same target with that folder, this one stands by until that ends.
// It returns nil when ctx ends, or [ErrSpooled] if the log lacks some frames then.
func (r *Recorder) Follow(ctx context.Context, config FollowConfig) error {
	decoding, err := config.forDecoder()
	if err != nil {
		return err
	}
	if config.Source == tasklog.SourceOpencode {
		return r.followOpencode(ctx, config.Target, decoding)
	}
	agent := registry.Agent(config.Source)
	if agent == nil || agent.Layout == nil {
		return invalidf("%.40q is not an agent that can be followed", config.Source)
	}
	return r.followFolder(ctx, agent.Layout, config.Target, decoding)
}

// followFolder needs no spool, because the agent's own files keep what the log lacks.
func (r *Recorder) followFolder(ctx context.Context, layout *source.Layout, target string, options decode.Options) error {
	folder, err := disk.Folder(layout, target)
	if err != nil {
		return err
	}
	js, err := r.connect(ctx)
	if err != nil {
		return err
	}
	options.SetLocalOrigin()
	return r.followAlone(ctx, layout.Main.Source, disk.Name(layout, folder), func(ctx context.Context, slot *followers.Slot) error {
		config := r.diskConfig(js, layout, options)
		config.Slot = slot
		return disk.NewReader(config).Follow(ctx, folder, func(found disk.Outcome) {
			r.notifyf("following %s: %s, %d running. `tasklog watch` shows the tasks.", folder, textfmt.Count(found.Sessions, "session"), found.Alive)
		})
	})
}

// followAlone calls follow once no other process is following the same target with the recorder's folder.
func (r *Recorder) followAlone(ctx context.Context, agent tasklog.Source, name string, follow func(context.Context, *followers.Slot) error) error {
	r.createDir()
	onWait := func(holder followers.State) {
		r.notifyf("process %d is following %s already; this one takes over if that stops", holder.PID, name)
	}
	return followers.Hold(ctx, r.config.Dir, followers.Target{Source: agent, Name: name, Log: r.config.LogName}, onWait, follow)
}

func (r *Recorder) diskConfig(js jetstream.JetStream, layout *source.Layout, options decode.Options) disk.Config {
	return disk.Config{JS: js, Layout: layout, Options: options, CheckpointDir: r.subdir(layout.Name), LogName: r.config.LogName, Warn: r.notifyf}
}

func (r *Recorder) followOpencode(ctx context.Context, url string, options decode.Options) error {
	target, err := opencode.ParseTarget(url)
	if err != nil {
		return invalidError{err}
	}
	name := "service"
	if target.URL != nil {
		name = target.URL.Host
	}
	return r.followAlone(ctx, tasklog.SourceOpencode, name, func(ctx context.Context, slot *followers.Slot) error {
		return r.followServer(ctx, target, options, slot)
	})
}

func (r *Recorder) followServer(ctx context.Context, target opencode.Target, options decode.Options, slot *followers.Slot) error {
	slot.Update(func(state *followers.State) { state.Started = true })
	noteEvent := func(event tasklog.Event) {
		if event.Type == tasklog.EventFrame {
			slot.Update(func(state *followers.State) { state.LastEventAt = event.Time })
		}
	}
	options.SetLocalOrigin()
	options.Opened.Host = target.Host()
	connected := make(chan *nats.Conn, 1)
	// The sink outlives ctx, to deliver the close of each run.
	sink := r.newSink(context.WithoutCancel(ctx), spool.SinkConfig{}, func(js jetstream.JetStream) { connected <- js.Conn() })
	err := opencode.Follow(ctx, opencode.Config{
		Target:        target,
		Options:       options,
		Sink:          withObserver(sink, noteEvent),
		ControlConn:   connected,
		CheckpointDir: r.subdir(opencodeDir),
		LogName:       r.config.LogName,
		Notify:        r.notifyf,
	})
	flushErr := r.closeSink(sink)
	if err != nil && flushErr != nil {
		// flushErr is not wrapped, so that a caller does not mistake this failure for a harmless ErrSpooled.
		return fmt.Errorf("%w\n%s", err, flushErr.Error())
	}
	return cmp.Or(err, flushErr)
}
