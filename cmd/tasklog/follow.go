package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
)

func (a *app) followCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "follow claude|opencode",
		Short:   "Record live sessions that were not started with 'tasklog run'",
		Example: "  tasklog follow claude\n  tasklog follow opencode",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return exitf(exitUsage, "say what to follow: claude or opencode")
		},
	}
	cmd.AddCommand(a.followClaudeCommand(), a.followOpencodeCommand())
	return cmd
}

func (a *app) followClaudeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "claude [DIR]",
		Short: "Record Claude Code's sessions from the files it keeps",
		Long: "Record the tasks of every Claude Code session, including interactive ones, until interrupted.\n" +
			"This only reads the files that Claude Code keeps anyway, so there are no hooks to install.\n" +
			"DIR is Claude Code's config folder, its projects folder, or the folder of one project in that.\n" +
			"The default is $CLAUDE_CONFIG_DIR, or else ~/.claude.",
		Example: `  tasklog follow claude
  tasklog follow claude --label machine=laptop ~/work/.claude`,
	}
	return a.followSourceCommand(cmd, tasklog.SourceClaudeCode, a.fileRecorder)
}

func (a *app) followOpencodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "opencode [URL]",
		Short: "Record the sessions of an opencode server",
		Long: "Record the tasks of every session of an opencode server, version 2 or 1, until interrupted.\n" +
			"Without a URL, this follows the background service that opencode 2 starts by itself.\n" +
			"If the server cannot be reached, it waits, and then asks for what it missed. While it runs,\n" +
			"`tasklog stop` and `tasklog background` work on the server's tasks.",
		Example: `  tasklog follow opencode
  OPENCODE_SERVER_PASSWORD=secret tasklog follow opencode http://127.0.0.1:4096`,
	}
	newRecorder := func() *ingest.Recorder { return a.liveRecorder(pipeFlushTimeout) }
	return a.followSourceCommand(cmd, tasklog.SourceOpencode, newRecorder)
}

// followSourceCommand gives cmd the flags and the behaviour of a command that follows one source.
// It calls newRecorder when the command runs, after the environment has been read.
func (a *app) followSourceCommand(cmd *cobra.Command, source tasklog.Source, newRecorder func() *ingest.Recorder) *cobra.Command {
	config := ingest.FollowConfig{Source: source}
	addRecordFlags(cmd, &config.Options)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			config.Target = args[0]
		}
		if err := a.configure(); err != nil {
			return err
		}
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		return succeedIfSpooled(newRecorder().Follow(ctx, config))
	}
	return cmd
}
