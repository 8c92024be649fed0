package main

import (
	"context"
	"os"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

func main() {
	a := &app{
		stdin:    os.Stdin,
		stdout:   os.Stdout,
		stderr:   os.Stderr,
		out:      terminal.New(os.Stdout),
		messages: terminal.New(os.Stderr),
	}
	a.execute(os.Args[1:]).Mimic()
}

// execute runs a command line, prints its error if it has one, and returns how the process should end.
func (a *app) execute(args []string) shell.Exit {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	a.abort = cancel
	defer a.conn.Close()
	defer a.cleanUp()

	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx) // the reason for an abort says more than the failure that it caused
	}
	if err == nil {
		err = a.out.Err()
	}
	if err == nil {
		return shell.Exit{}
	}

	exit := a.exitFor(err)
	if exit.cause != nil {
		a.warn("%v", exit.cause)
		if exit.status.Code == exitUsage {
			a.messages.Printf("Try: %s --help", cmd.CommandPath())
		}
	}
	return exit.status
}
