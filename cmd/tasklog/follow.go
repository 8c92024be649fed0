package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

func (a *app) followCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "follow", Short: "Record live sessions that were not started with 'tasklog run'", Args: cobra.NoArgs}
	for _, agent := range registry.Agents() {
		if agent.Layout != nil {
			cmd.AddCommand(a.followFolderCommand(agent))
		}
	}
	cmd.AddCommand(a.followOpencodeCommand())

	var names []string
	for _, subcommand := range cmd.Commands() {
		names = append(names, subcommand.Name())
	}
	cmd.Use += " " + strings.Join(names, "|")
	cmd.Example = "  tasklog follow " + strings.Join(names, "\n  tasklog follow ")
	cmd.RunE = func(*cobra.Command, []string) error {
		return exitf(exitUsage, "say what to follow: %s", english.WordSeries(names, "or"))
	}
	return cmd
}

func (a *app) followFolderCommand(agent *source.Agent) *cobra.Command {
	layout := agent.Layout
	cmd := &cobra.Command{
		Use:   layout.Name + " [DIR]",
		Short: fmt.Sprintf("Record %s's sessions from the files it keeps", layout.Title),
		Long: fmt.Sprintf("Record the tasks of every %[1]s session, including interactive ones, until interrupted.\n"+
			"This only reads the files that %[1]s keeps anyway, so there are no hooks to install.\n"+
			"DIR is %[2]s.\n"+
			"The default is $%[3]s, or else ~/%[4]s.", layout.Title, layout.FolderHelp, layout.Variable, layout.DefaultHome),
		Example: fmt.Sprintf("  tasklog follow %[1]s\n  tasklog follow %[1]s --label machine=laptop ~/work/%[2]s", layout.Name, layout.DefaultHome),
	}
	return a.followSourceCommand(cmd, agent.Source, a.fileRecorder)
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
func (a *app) followSourceCommand(cmd *cobra.Command, name tasklog.Source, newRecorder func() *ingest.Recorder) *cobra.Command {
	config := ingest.FollowConfig{Source: name}
	a.addRecordFlags(cmd, &config.Options)
	cmd.Args = atMostOneArgument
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
