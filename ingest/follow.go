package ingest

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/claude"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/opencode"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// FollowConfig says which agent [Recorder.Follow] records.
type FollowConfig struct {
	// Options has the labels and the redaction. Its KeepOpen has no effect.
	Options
	// Source is [tasklog.SourceClaudeCode] or [tasklog.SourceOpencode].
	Source tasklog.Source
	// Target is Claude Code's config folder, or the URL of an opencode server. If it is empty, the agent is
	// looked for where its own environment variables and defaults say.
	Target string
}

// follower records the sessions of one agent that nobody wrapped.
type follower struct {
	// dir is the folder within the recorder's that holds the follower's checkpoints.
	dir    string
	follow func(r *Recorder, ctx context.Context, target string, options decode.Options) error
}

// These folders are in existing recorders' folders, so their names cannot change.
const (
	claudeDir   = "claude"
	opencodeDir = "follow"
)

var followers = map[tasklog.Source]follower{
	tasklog.SourceClaudeCode: {claudeDir, (*Recorder).followClaude},
	tasklog.SourceOpencode:   {opencodeDir, (*Recorder).followOpencode},
}

// Follow records every session of an agent that nobody wrapped, as `tasklog follow` does, until ctx ends.
// It keeps a checkpoint in the recorder's folder, so the next call goes on from there.
// It returns nil when ctx ends, or [ErrSpooled] if the log lacks some frames then.
func (r *Recorder) Follow(ctx context.Context, config FollowConfig) error {
	agent, known := followers[config.Source]
	if !known {
		return invalidf("%.40q is not an agent that can be followed", config.Source)
	}
	decoding, err := config.forDecoder()
	if err != nil {
		return err
	}
	return agent.follow(r, ctx, config.Target, decoding)
}

// followClaude needs no spool, because Claude Code's own files keep what the log lacks.
func (r *Recorder) followClaude(ctx context.Context, target string, options decode.Options) error {
	folder, err := claude.ConfigFolder(target)
	if err != nil {
		return err
	}
	js, err := r.connect(ctx)
	if err != nil {
		return err
	}
	return claude.NewReader(r.claudeConfig(js, options)).Follow(ctx, folder, func(found claude.Outcome) {
		r.notifyf("following %s: %s, %d running. `tasklog watch` shows the tasks.", folder, textfmt.Count(found.Sessions, "session"), found.Alive)
	})
}

func (r *Recorder) claudeConfig(js jetstream.JetStream, options decode.Options) claude.Config {
	return claude.Config{JS: js, Options: options, CheckpointDir: r.subdir(claudeDir), LogName: r.config.LogName, Warn: r.notifyf}
}

func (r *Recorder) followOpencode(ctx context.Context, url string, options decode.Options) error {
	target, err := opencode.ParseTarget(url)
	if err != nil {
		return invalidError{err}
	}
	options.Opened.Host, _ = os.Hostname() // An unknown host is left out.
	connected := make(chan *nats.Conn, 1)
	// The sink outlives ctx, to deliver the close of each run.
	sink := r.newSink(context.WithoutCancel(ctx), spool.SinkConfig{}, func(js jetstream.JetStream) { connected <- js.Conn() })
	err = opencode.Follow(ctx, opencode.Config{
		Target:        target,
		Options:       options,
		Sink:          sink,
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
