package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
)

// rootCommand returns the command `tasklog` with all of its subcommands.
func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tasklog",
		Short: "A log of what coding agents run in the background",
		Long: "tasklog records the shells, subagents and workflows that coding agents run in the background,\n" +
			"and keeps a view of each. Without TASKLOG_URL it starts a private daemon in TASKLOG_HOME (~/.tasklog).",
		Example: `  tasklog install
  tasklog run -- claude -p "Release it" --output-format stream-json --verbose
  tasklog ls --status failed
  tasklog show w45xviope`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// Cobra's errors do not say whether they are about usage. It has parsed the flags and the arguments
		// before this hook, and would make these two checks only after it.
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			a.commandLineValid = err == nil
			return err
		},
	}
	root.SetFlagErrorFunc(explainFlagError)
	cobra.EnableCommandSorting = false // the help lists the commands in the order below
	addGroup(root, "Record",
		a.installCommand(),
		a.runCommand(),
		a.ingestCommand(),
		a.followCommand(),
		a.execCommand(),
	)
	addGroup(root, "Read",
		a.lsCommand(),
		a.showCommand(),
		a.runsCommand(),
		a.replayCommand(),
		a.logsCommand(),
		a.uiCommand(),
		a.demoCommand(),
	)
	addGroup(root, "Follow and act",
		a.watchCommand(),
		a.waitCommand(),
		a.noticesCommand(),
		a.mcpCommand(),
		a.stopCommand(),
		a.backgroundCommand(),
	)
	addGroup(root, "Audit",
		a.checkCommand(),
		a.statsCommand(),
		a.exportCommand(),
		a.verifyCommand(),
		a.pruneCommand(),
	)
	addGroup(root, "Operate",
		a.statusCommand(),
		a.rebuildCommand(),
		a.repairCommand(),
		a.serveCommand(),
		a.envCommand(),
		a.downCommand(),
		a.uninstallCommand(),
	)
	root.AddCommand(a.superviseCommand())
	return root
}

// addGroup adds subcommands that the help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// needsArgument and atMostOneArgument check a command's arguments. Unlike cobra's checks, they say what it takes.
func needsArgument(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("an argument is missing; the usage is: %s", cmd.UseLine())
	}
	return nil
}

func atMostOneArgument(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("there are too many arguments; the usage is: %s", cmd.UseLine())
	}
	return nil
}
