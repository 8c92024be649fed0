package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/follow/claude"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/terminal"
)

func (a *app) followClaudeCommand() *cobra.Command {
	var options record.Options
	cmd := &cobra.Command{
		Use:   "claude [DIR]",
		Short: "Record Claude Code's sessions from the files it keeps",
		Long: "Record the tasks of every Claude Code session, interactive ones too, and go on until interrupted.\n" +
			"It only reads the files that Claude Code keeps anyway; there are no hooks to install.\n" +
			"DIR is a config, projects or project folder. The default is $CLAUDE_CONFIG_DIR, else ~/.claude.",
		Example: `  tasklog follow claude
  tasklog follow claude --label machine=laptop ~/work/.claude`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder, err := claudeFolder(args)
			if err != nil {
				return err
			}
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			if _, err := a.connect(ctx); err != nil {
				return err
			}
			return a.claudeReader(options, false).Follow(ctx, folder, func(found claude.Outcome) {
				a.messages.Printf("Following %s: %s, %d running. `tasklog watch` shows the tasks.",
					folder, terminal.Count(found.Sessions, "session"), found.Alive)
			})
		},
	}
	a.addRecordFlags(cmd, &options)
	return cmd
}

func claudeFolder(args []string) (string, error) {
	folder := os.Getenv("CLAUDE_CONFIG_DIR")
	if len(args) > 0 {
		folder = args[0]
	} else if folder == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("name Claude Code's config folder: %w", err)
		}
		folder = filepath.Join(home, ".claude")
	}
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no folder %s; start Claude Code once, or name its config folder", folder)
	}
	return folder, nil
}

// claudeReader returns a reader of Claude Code's files for the link, which must be open.
func (a *app) claudeReader(options record.Options, keepOpen bool) *claude.Reader {
	config := claude.Config{JS: a.link.JS, Record: options, Log: a.link.Name(), KeepOpen: keepOpen, Warn: a.warn}
	if a.link.Home != "" {
		config.Memory = a.link.Home.Path(daemon.ClaudeDir)
	}
	return claude.NewReader(config)
}
