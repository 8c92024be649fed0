package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
)

func (a *app) followCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "follow claude|opencode",
		Short:   "Record live sessions that nobody wrapped",
		Example: "  tasklog follow claude\n  tasklog follow opencode",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return exitf(exitUsage, "say what to follow: claude or opencode")
		},
	}
	cmd.AddCommand(
		a.followSource(tasklog.SourceClaudeCode, a.fileRecorder, &cobra.Command{
			Use:   "claude [DIR]",
			Short: "Record Claude Code's sessions from the files it keeps",
			Long: "Record the tasks of every Claude Code session, interactive ones too, and go on until interrupted.\n" +
				"It only reads the files that Claude Code keeps anyway; there are no hooks to install.\n" +
				"DIR is a config, projects or project folder. The default is $CLAUDE_CONFIG_DIR, else ~/.claude.",
			Example: `  tasklog follow claude
  tasklog follow claude --label machine=laptop ~/work/.claude`,
		}),
		a.followSource(tasklog.SourceOpencode, func() *ingest.Recorder { return a.liveRecorder(pipeFlushTimeout) }, &cobra.Command{
			Use:   "opencode [URL]",
			Short: "Record the sessions of an opencode server",
			Long: "Record the tasks of every session of an opencode server, version 2 or 1, until interrupted.\n" +
				"Without a URL it follows the background service that opencode 2 starts by itself.\n" +
				"It waits for a server that is away, and then asks for what it missed. While it runs,\n" +
				"`tasklog stop` and `tasklog background` work on the server's tasks.",
			Example: `  tasklog follow opencode
  OPENCODE_SERVER_PASSWORD=secret tasklog follow opencode http://127.0.0.1:4096`,
		}),
	)
	return cmd
}

// followSource completes the command that follows one source, with a recorder that suits it.
func (a *app) followSource(source tasklog.Source, newRecorder func() *ingest.Recorder, cmd *cobra.Command) *cobra.Command {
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
		return unlessSpooled(newRecorder().Follow(ctx, config))
	}
	return cmd
}
