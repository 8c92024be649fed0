// Command tasklog records what coding agents run in the background, and shows how it ended.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// The exit codes, besides 0 and those that `run` and `exec` pass on.
const (
	exitError    = 1
	exitUsage    = 2
	exitCheck    = 3
	exitTimedOut = 124
)

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	a.main(os.Args[1:]).Mimic()
}

// main runs a command line and returns how the process should end.
func (a *app) main(args []string) shell.Exit {
	a.out, a.messages = terminal.New(a.stdout), terminal.New(a.stderr)
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	a.abort = cancel
	defer a.link.Close()

	root := a.root()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = a.out.Err()
	}
	if err == nil {
		return shell.Exit{}
	}
	end := a.exitFor(err)
	if end.err != nil {
		a.warn("%v", end.err)
		if end.Code == exitUsage {
			a.messages.Printf("Try: %s --help", cmd.CommandPath())
		}
	}
	return end.Exit
}

func (a *app) exitFor(err error) *exit {
	if end, ok := errors.AsType[*exit](err); ok {
		return end
	}
	if !a.parsed || errors.Is(err, api.ErrInvalid) || errors.Is(err, ingest.ErrInvalid) {
		return &exit{shell.Exit{Code: exitUsage}, err}
	}
	return &exit{shell.Exit{Code: exitError}, err}
}

// exit is an error that says how the process ends. If err is nil, there is nothing more to say.
type exit struct {
	shell.Exit
	err error
}

func (e *exit) Error() string { return fmt.Sprintf("exit %d: %v", e.Code, e.err) }

// errCheckFailed ends a command whose output has already said what failed.
var errCheckFailed error = &exit{Exit: shell.Exit{Code: exitCheck}}

// exitf returns an error that ends the process with a code and a message.
func exitf(code int, format string, args ...any) error {
	return &exit{shell.Exit{Code: code}, fmt.Errorf(format, args...)}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tasklog",
		Short: "A log of what coding agents run in the background",
		Long: "tasklog records the shells, subagents and workflows that coding agents run in the background,\n" +
			"and keeps a view of each. Without TASKLOG_URL it starts a private daemon in TASKLOG_HOME (~/.tasklog).",
		Example: `  tasklog run -- claude -p "Release it" --output-format stream-json --verbose
  tasklog ls --status failed
  tasklog show w45xviope`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			a.parsed = err == nil
			return err
		},
	}
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Record", []*cobra.Command{
			a.runCommand(),
			a.ingestCommand(),
			a.followCommand(),
			a.execCommand(),
		}},
		{"Read", []*cobra.Command{
			a.lsCommand(),
			a.showCommand(),
			a.runsCommand(),
			a.replayCommand(),
			a.logsCommand(),
			a.uiCommand(),
			a.demoCommand(),
		}},
		{"Follow and act", []*cobra.Command{
			a.watchCommand(),
			a.waitCommand(),
			a.noticesCommand(),
			a.stopCommand(),
			a.backgroundCommand(),
		}},
		{"Audit", []*cobra.Command{
			a.checkCommand(),
			a.statsCommand(),
			a.exportCommand(),
			a.verifyCommand(),
			a.pruneCommand(),
		}},
		{"Operate", []*cobra.Command{
			a.statusCommand(),
			a.rebuildCommand(),
			a.repairCommand(),
			a.serveCommand(),
			a.envCommand(),
			a.downCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.superviseCommand())
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
